package openai

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/swarmkit/swarmkit/runtime/model"
)

// NewOllama returns a provider named ollama. The endpoint needs a model, and a base URL such as
// [OllamaURL] gives.
func NewOllama(endpoint model.Endpoint) model.Provider { return &provider{"ollama", endpoint} }

// OllamaURL returns the base URL for a value of OLLAMA_HOST: [scheme://][host][:port][/path]. As in
// Ollama, the port is 11434 unless a scheme is written, and the empty value means this machine.
func OllamaURL(value string) (string, error) {
	value = strings.Trim(value, "\"' \t\r\n")
	if value == "ollama.com" {
		value = "https://" + value
	}
	scheme, port := "http", "11434"
	if written, rest, ok := strings.Cut(value, "://"); ok {
		scheme, port, value = written, map[string]string{"http": "80", "https": "443"}[written], rest
	}
	host, path, _ := strings.Cut(value, "/")
	valid := port != "" && !strings.ContainsAny(value, "@?# ")
	if name, number, err := net.SplitHostPort(host); err == nil {
		host, port = name, cmp.Or(number, port)
	}
	host = strings.Trim(host, "[]")
	// The variable also tells the server where to listen, so it often holds a wildcard.
	switch ip, err := netip.ParseAddr(host); {
	case host == "" || ip == netip.IPv4Unspecified():
		host = "127.0.0.1"
	case ip == netip.IPv6Unspecified():
		host = "::1"
	case err != nil && strings.Contains(host, ":"):
		valid = false
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || !valid {
		return "", errors.New("it must be HOST, HOST:PORT, or an http or https URL with no password")
	}
	path = strings.TrimSuffix(strings.TrimRight("/"+path, "/"), "/v1") + "/v1"
	return (&url.URL{Scheme: scheme, Host: net.JoinHostPort(host, port), Path: path}).String(), nil
}
