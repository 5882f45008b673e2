package workspace

import (
	"fmt"
	"net/url"
)

// Forward is a back end that receives the log's spans.
type Forward struct {
	// Name identifies the target's cursor, so its endpoint can change without a resend.
	// The default is the endpoint's host and port.
	Name string `yaml:"name"`
	// Endpoint is http://host:port for plain text or https://host:port for TLS.
	Endpoint string `yaml:"endpoint"`
	// Protocol is "grpc", the default, or "http".
	Protocol string            `yaml:"protocol"`
	Headers  map[string]string `yaml:"headers"`
	// HeaderRefs maps a header to the credential that holds its value.
	HeaderRefs map[string]string `yaml:"header_refs"`
	CAFile     string            `yaml:"ca_file"`
	// MaxAttributeBytes and MaxTraceBytes default to what Tempo accepts.
	MaxAttributeBytes int `yaml:"max_attribute_bytes"`
	MaxTraceBytes     int `yaml:"max_trace_bytes"`
}

// ID returns the target's name or its default.
func (f Forward) ID() string {
	if u, err := url.Parse(f.Endpoint); f.Name == "" && err == nil {
		return u.Host
	}
	return f.Name
}

// Validate reports the first mistake in the target.
func (f Forward) Validate() error {
	u, err := url.Parse(f.Endpoint)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return fmt.Errorf("the endpoint must be http://host:port or https://host:port")
	case u.User != nil:
		return fmt.Errorf("the endpoint must not hold a password; use header_refs")
	case f.Protocol != "" && f.Protocol != "grpc" && f.Protocol != "http":
		return fmt.Errorf("protocol is %q: use grpc or http", f.Protocol)
	case f.MaxAttributeBytes != 0 && f.MaxAttributeBytes < 256:
		return fmt.Errorf("max_attribute_bytes is %d: use at least 256", f.MaxAttributeBytes)
	case f.MaxTraceBytes < 0:
		return fmt.Errorf("max_trace_bytes is %d: it cannot be negative", f.MaxTraceBytes)
	}
	return nil
}

func (c *Config) validateForward() error {
	seen := map[string]bool{}
	for i, target := range c.Forward {
		if err := target.Validate(); err != nil {
			return fmt.Errorf("forward[%d]: %w", i, err)
		}
		if seen[target.ID()] {
			return fmt.Errorf("forward[%d]: %q is listed twice; give each target its own name", i, target.ID())
		}
		seen[target.ID()] = true
	}
	return nil
}
