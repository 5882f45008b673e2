package node

import (
	"context"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/doctor"
)

// Examine has the owner examine itself.
var Examine = api.Define(&Routes, "doctor/server", api.Read, (*Node).examine)

// ExamineRequest says how far to look.
type ExamineRequest struct {
	// PortsOnly leaves out what a restart would not mend.
	PortsOnly bool `json:"ports_only,omitempty"`
}

func (n *Node) examine(ctx context.Context, req ExamineRequest) (doctor.Report, error) {
	server := doctor.Server{Workspace: n.Workspace, Counts: n.Counts, Followers: n.Followers.Statuses()}
	if ports := n.Ports.Load(); ports != nil {
		server.Ports = *ports
	}
	if req.PortsOnly {
		return server.ExaminePorts(ctx), nil
	}
	return append(server.Examine(ctx), doctor.Providers(ctx, n.Workspace)...).Masked(n.Redactor.Text), nil
}
