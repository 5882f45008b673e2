package node

import (
	"context"
	"net/http"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/follow"
	"github.com/swarmkit/swarmkit/internal/metrics"
	"github.com/swarmkit/swarmkit/semconv"
)

// startMetrics comes before any feature that appends, so that it hears of every commit.
func (n *Node) startMetrics(ctx context.Context) error {
	if n.Counts = new(metrics.Pipeline); !n.Server {
		return nil
	}
	m, err := metrics.New(ctx, metrics.Source{Store: n.Query, Log: n.Log, Followers: n.followerStatuses, Logger: n.Logger, Mask: n.Redactor.Text})
	if err != nil {
		return err
	}
	n.Counts = m.Pipeline
	n.Go(m.Run)
	n.OnClose(m.Close)
	n.API.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		// A caller with no name is on this machine, and may scrape although it may not read the log.
		caller := api.CallerOf(r.Context())
		if err := api.Authorize(caller, api.Read); err != nil && caller.Name != "" {
			api.WriteError(w, err)
			return
		}
		m.ServeHTTP(w, r)
	})
	return nil
}

// followerStatuses includes the derived tables, which follow the log too.
func (n *Node) followerStatuses() []follow.Status {
	return append(n.Followers.Statuses(), follow.Status{Name: "index", Lag: n.Index.Lag()})
}

// countRejected counts the stand-ins that an append has stored.
func (n *Node) countRejected(records []audit.Record) {
	for i := range records {
		if records[i].Name == semconv.EventRejected && records[i].Position != 0 {
			n.Counts.Rejected.Add(1)
		}
	}
}
