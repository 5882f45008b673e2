package receiver

import (
	"errors"
	"fmt"
	"net"

	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/confignet"

	"github.com/swarmkit/swarmkit/runtime/event"
)

// Config configures the receiver.
type Config struct {
	HTTP confighttp.ServerConfig `mapstructure:"http"`
}

// Validate names the key that is wrong.
func (c *Config) Validate() error {
	var errs []error
	address := c.HTTP.NetAddr
	if _, _, err := net.SplitHostPort(address.Endpoint); err != nil && address.Transport != confignet.TransportTypeUnix {
		errs = append(errs, fmt.Errorf("http.endpoint is %q: write host:port, such as %s", address.Endpoint, defaultEndpoint))
	}
	if size := c.HTTP.MaxRequestBodySize; size <= 0 || size > event.MaxRequestBytes {
		errs = append(errs, fmt.Errorf("http.max_request_body_size must be from 1 to %d bytes", event.MaxRequestBytes))
	}
	return errors.Join(errs...)
}
