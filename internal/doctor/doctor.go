// Package doctor finds out why nothing is showing up. It changes nothing, and contacts only the
// workspace's owner, that owner's ports, and the targets that are configured.
package doctor

import (
	"context"
	"fmt"
	"net"
	"time"
)

// Level says how much a finding matters.
type Level string

// The levels.
const (
	OK Level = "ok"
	// Note is something that may be meant.
	Note    Level = "note"
	Problem Level = "problem"
)

// The checks.
const (
	CheckWorkspace  = "workspace"
	CheckOwner      = "owner"
	CheckPorts      = "ports"
	CheckIntake     = "intake"
	CheckStore      = "store"
	CheckForwarding = "forwarding"
	CheckProviders  = "providers"
)

// Finding is one line of the report.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Summary string `json:"summary"`
	Advice  string `json:"advice,omitempty"`
}

// Report collects findings.
type Report []Finding

// Add adds a finding.
func (r *Report) Add(check string, level Level, advice, format string, args ...any) {
	*r = append(*r, Finding{check, level, fmt.Sprintf(format, args...), advice})
}

// Masked returns the report with its text fit to show.
func (r Report) Masked(mask func(string) string) Report {
	for i := range r {
		r[i].Summary = mask(r[i].Summary)
	}
	return r
}

// dial opens a connection and closes it again.
func dial(ctx context.Context, address string) error {
	conn, err := (&net.Dialer{Timeout: 3 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
