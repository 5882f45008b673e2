package extension

import (
	"net/http"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/node"
)

// CountRejected is how the swarmkit receiver adds the events that it could not read to the metrics.
func (g *guard) CountRejected(events int) {
	if n := node.Running(g.dir); n != nil {
		n.Counts.Rejected.Add(int64(events))
	}
}

// countRefusal counts an error that turns a request away for who sent it.
func (g *guard) countRefusal(err error) {
	if !api.HasStatus(err, http.StatusUnauthorized) && !api.HasStatus(err, http.StatusForbidden) {
		return
	}
	if n := node.Running(g.dir); n != nil {
		n.Counts.Unauthorized.Add(1)
	}
}
