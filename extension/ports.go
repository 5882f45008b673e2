package extension

import (
	"context"
	"net"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/extension/extensioncapabilities"

	"github.com/swarmkit/swarmkit/internal/doctor"
	"github.com/swarmkit/swarmkit/internal/node"
)

var _ extensioncapabilities.ConfigSnapshotWatcher = (*guard)(nil)

// NotifyConfigSnapshot notes where the pipelines' OTLP and swarmkit receivers listen, for `swarmkit doctor`.
func (g *guard) NotifyConfigSnapshot(_ context.Context, snapshot extensioncapabilities.ConfigSnapshot) error {
	config := snapshot.Effective()
	if config == nil {
		return nil
	}
	var used struct {
		Pipelines map[string]struct {
			Receivers []string `mapstructure:"receivers"`
		} `mapstructure:"pipelines"`
	}
	service, err := config.Sub("service")
	if err == nil {
		err = service.Unmarshal(&used, confmap.WithIgnoreUnused())
	}
	for _, pipeline := range used.Pipelines {
		for _, id := range pipeline.Receivers {
			kind, _, _ := strings.Cut(id, "/")
			for block, name := range listeners[kind] {
				address, _ := config.Get("receivers::" + id + "::" + block + "::endpoint").(string)
				if _, _, err := net.SplitHostPort(address); err == nil {
					g.ports = append(g.ports, doctor.Port{Name: name, Address: address})
				}
			}
		}
	}
	slices.SortFunc(g.ports, func(a, b doctor.Port) int { return strings.Compare(a.Address, b.Address) })
	g.ports = slices.Compact(g.ports)
	return err
}

// listeners names the blocks that hold an address, by type of receiver.
var listeners = map[string]map[string]string{
	"otlp":     {"protocols::grpc": "OTLP/gRPC", "protocols::http": "OTLP/HTTP"},
	"swarmkit": {"http": "/v1/events and the API"},
}

// announcePorts is called once they are open.
func (g *guard) announcePorts() {
	if n := node.Running(g.dir); n != nil {
		n.Ports.Store(&g.ports)
	}
}
