package connect

import (
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/swarmkit/swarmkit/internal/api"
)

// The environment variables of remote use.
const (
	ServerVar = "SWARMKIT_SERVER"
	TokenVar  = "SWARMKIT_TOKEN"
)

// Remote returns a client for the server at a URL.
func Remote(server string) (*api.Client, error) {
	u, err := url.Parse(server)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil {
		return nil, errors.New("--server must be http://host:port or https://host:port; the token goes in $" + TokenVar)
	}
	return &api.Client{HTTP: &http.Client{}, URL: strings.TrimSuffix(server, "/"), Token: os.Getenv(TokenVar), Patience: 2 * time.Second}, nil
}
