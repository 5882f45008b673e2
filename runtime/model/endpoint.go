package model

import "time"

// Endpoint says where a served model is. A provider reads nothing else: no environment variable
// and no file.
type Endpoint struct {
	// BaseURL is empty for the maker's own API.
	BaseURL string
	// APIKey is empty for a server that wants none.
	APIKey string
	Model  string
	// Silence is how long the server may send nothing before the call fails. The default is 10m,
	// since a model may load or reason for minutes before its first word.
	Silence time.Duration
}
