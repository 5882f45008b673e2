package delivery

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// owner is the endpoint that stands for the workspace's own server.
const owner = "owner"

// Destination has each lane's endpoint. A lane with none is off.
type Destination struct {
	Logs   string `json:"logs"`
	Traces string `json:"traces"`
}

// Owner is the workspace's own server.
var Owner = Destination{Logs: owner, Traces: owner}

// Resolve chooses the destination: endpoint if it is given, else what the OTEL_* variables say,
// else $SWARMKIT_SERVER, else the workspace's server. The zero Destination means that the variables turn delivery off.
func Resolve(endpoint string) (Destination, error) {
	var d Destination
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return d, nil
	}
	lanes := map[string]*string{"LOGS": &d.Logs, "TRACES": &d.Traces}
	for signal, lane := range lanes {
		*lane = cmp.Or(endpoint, setting(signal, "ENDPOINT"))
	}
	if d == (Destination{}) {
		if d = Owner; api.RemoteFromEnv().URL != "" {
			endpoint = api.RemoteFromEnv().URL
			d = Destination{endpoint, endpoint}
		}
	}
	for signal, lane := range lanes {
		if strings.EqualFold(os.Getenv("OTEL_"+signal+"_EXPORTER"), "none") {
			*lane = ""
		}
		if *lane == "" || *lane == owner {
			continue
		}
		if protocol := setting(signal, "PROTOCOL"); endpoint == "" && protocol != "" && protocol != "grpc" {
			return d, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q: the SDK speaks grpc, usually on port 4317", protocol)
		}
		// The endpoint is not quoted: it might hold a password.
		u, err := url.Parse(*lane)
		if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
			return d, fmt.Errorf("the OTLP endpoint for %s must be http://host:port or https://host:port", strings.ToLower(signal))
		}
		*lane = u.Scheme + "://" + u.Host
	}
	return d, nil
}

func setting(signal, name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// accepts reports whether a spool that was meant for another destination may be delivered to this
// one. Evidence is not diverted: only the workspace's server stands in for another endpoint, and
// only for one on this machine, which is most likely its own port.
func (d Destination) accepts(meant Destination) bool {
	return d == meant || d == Owner && isLocal(meant.Logs) && isLocal(meant.Traces)
}

func isLocal(endpoint string) bool {
	u, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	address, err := netip.ParseAddr(u.Hostname())
	return u.Host == "" || u.Hostname() == "localhost" || err == nil && (address.IsLoopback() || address.IsUnspecified())
}

// ownerTarget only names the connection; dialOwner makes it.
const ownerTarget = "passthrough:///swarmkit"

func dialOwner(w *workspace.Workspace) []grpc.DialOption {
	return []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		return w.DialOwner(ctx)
	})}
}

// ofRemote returns the token's header and the transport if the endpoint is $SWARMKIT_SERVER. No other
// endpoint gets the token.
func ofRemote(endpoint string) (headers map[string]string, transport credentials.TransportCredentials) {
	remote := api.RemoteFromEnv()
	if remote.URL != endpoint && !strings.HasPrefix(remote.URL, endpoint+"/") {
		return nil, nil
	}
	config, err := remote.TLS()
	if err != nil { // the SDK has refused to open
		return nil, nil
	}
	if headers = map[string]string{}; remote.Token != "" {
		headers["authorization"] = "Bearer " + remote.Token
	}
	if config == nil {
		return headers, insecure.NewCredentials()
	}
	return headers, credentials.NewTLS(config)
}

// The exporters read headers, certificates, compression and timeout from the OTEL_* variables.
// Their own retries are off: the spool does that, without giving up.

func logOptions(w *workspace.Workspace, endpoint string) []otlploggrpc.Option {
	noRetry := otlploggrpc.WithRetry(otlploggrpc.RetryConfig{})
	if headers, transport := ofRemote(endpoint); transport != nil {
		return []otlploggrpc.Option{noRetry, otlploggrpc.WithEndpointURL(endpoint), otlploggrpc.WithHeaders(headers), otlploggrpc.WithTLSCredentials(transport)}
	} else if endpoint != owner {
		return []otlploggrpc.Option{noRetry, otlploggrpc.WithEndpointURL(endpoint)}
	}
	return []otlploggrpc.Option{
		noRetry, otlploggrpc.WithEndpoint(ownerTarget), otlploggrpc.WithDialOption(dialOwner(w)...),
		otlploggrpc.WithTLSCredentials(insecure.NewCredentials()),
	}
}

func traceOptions(w *workspace.Workspace, endpoint string) []otlptracegrpc.Option {
	noRetry := otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{})
	if headers, transport := ofRemote(endpoint); transport != nil {
		return []otlptracegrpc.Option{noRetry, otlptracegrpc.WithEndpointURL(endpoint), otlptracegrpc.WithHeaders(headers), otlptracegrpc.WithTLSCredentials(transport)}
	} else if endpoint != owner {
		return []otlptracegrpc.Option{noRetry, otlptracegrpc.WithEndpointURL(endpoint)}
	}
	return []otlptracegrpc.Option{
		noRetry, otlptracegrpc.WithEndpoint(ownerTarget), otlptracegrpc.WithDialOption(dialOwner(w)...),
		otlptracegrpc.WithTLSCredentials(insecure.NewCredentials()),
	}
}
