package doctor

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/internal/follow"
	"github.com/swarmkit/swarmkit/internal/metrics"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Port is an address on which a server's receiver listens.
type Port struct{ Name, Address string }

// Server is what a running server knows of itself.
type Server struct {
	Workspace *workspace.Workspace
	// Ports is empty until all of them are open.
	Ports     []Port
	Counts    *metrics.Pipeline
	Followers []follow.Status
}

// Examine looks at the server from its own process, where its targets' names mean what they mean to it.
func (s Server) Examine(ctx context.Context) Report {
	r := s.ExaminePorts(ctx)
	s.examineIntake(&r)
	s.examineForwarding(ctx, &r)
	return r
}

// ExaminePorts checks that each port takes a connection.
func (s Server) ExaminePorts(ctx context.Context) (r Report) {
	if len(s.Ports) == 0 {
		r.Add(CheckPorts, Problem, "Try again in a moment. A configuration of your own needs the swarmkit extension.", "the server reports no open port")
	}
	for _, p := range s.Ports {
		host, port, _ := net.SplitHostPort(p.Address)
		reach := "other machines need a token"
		if ip := net.ParseIP(host); host == "" || ip.IsUnspecified() {
			host = "localhost"
		} else if host == "localhost" || ip.IsLoopback() {
			reach = "not reachable from other machines or containers"
		}
		if port == "0" {
			continue // the system chose it
		}
		if err := dial(ctx, net.JoinHostPort(host, port)); err != nil {
			r.Add(CheckPorts, Problem, "Read the server's log.", "%s on %s does not answer: %v", p.Name, p.Address, err)
		} else {
			r.Add(CheckPorts, OK, "", "%s on %s; %s", p.Name, p.Address, reach)
		}
	}
	return r
}

func (s Server) examineIntake(r *Report) {
	accepted, duplicates := s.Counts.Accepted.Load(), s.Counts.Duplicates.Load()
	if accepted+duplicates == 0 {
		r.Add(CheckIntake, Note, "Check the sender's endpoint and protocol against the ports above, and that it flushes before it exits.",
			"no event has arrived since the server started")
	} else {
		r.Add(CheckIntake, OK, "", "%s stored since the server started, and %s ignored", term.Plural(accepted, "record"), term.Plural(duplicates, "duplicate"))
	}
	if n := s.Counts.Unauthorized.Load(); n > 0 {
		r.Add(CheckIntake, Note, "Give the sender a token: see `swarmkit token create --help`.", "%s refused for want of a token or a permission", term.Plural(n, "request"))
	}
	if n := s.Counts.Rejected.Load(); n > 0 {
		r.Add(CheckIntake, Note, "The reasons are in the answers of /v1/events, and in `swarmkit events --name event_rejected`.", "%s rejected", term.Plural(n, "event"))
	}
	if failure := s.Counts.CommitError.Load(); failure != nil {
		r.Add(CheckStore, Problem, "Senders are told to try again. Free disk space, or bring the database back.", "the last commit failed: %v", *failure)
	}
}

func (s Server) examineForwarding(ctx context.Context, r *Report) {
	const catchesUp = "It catches up from the log once that is put right."
	if len(s.Workspace.Forward) == 0 {
		r.Add(CheckForwarding, Note, "Start the server with --forward URL, or set forward in workspace.yaml.", "no traces are sent to Jaeger or Tempo")
	}
	for _, f := range s.Followers {
		at := slices.IndexFunc(s.Workspace.Forward, func(t workspace.Forward) bool { return f.Name == "forward/"+t.ID() })
		if at >= 0 {
			address := addressOf(s.Workspace.Forward[at].Endpoint)
			if slices.ContainsFunc(s.Ports, func(p Port) bool { return sameListener(p.Address, address) }) {
				r.Add(CheckForwarding, Problem, "Give the back end, or this server, another port.", "%s is this server's own port", address)
				continue
			}
			if err := dial(ctx, address); err != nil {
				r.Add(CheckForwarding, Problem, "Start the back end, or correct its OTLP address. "+catchesUp, "%s cannot be reached: %v", f.Name, err)
				continue
			}
		}
		switch {
		case f.Error != "" && at >= 0:
			r.Add(CheckForwarding, Problem, "Check the protocol (4317 is usually gRPC, 4318 HTTP), TLS and the headers. "+catchesUp, "%s fails: %s", f.Name, f.Error)
		case f.Error != "":
			r.Add(CheckForwarding, Problem, catchesUp, "%s fails: %s", f.Name, f.Error)
		case f.Lag > 0:
			r.Add(CheckForwarding, OK, "", "%s is %s behind", f.Name, term.Plural(f.Lag, "record"))
		default:
			r.Add(CheckForwarding, OK, "", "%s is up to date", f.Name)
		}
	}
}

// addressOf returns the host and port of a valid endpoint.
func addressOf(endpoint string) string {
	u, _ := url.Parse(endpoint)
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

func sameListener(listener, target string) bool {
	local := strings.NewReplacer("localhost:", ":", "127.0.0.1:", ":", "0.0.0.0:", ":", "[::]:", ":")
	return local.Replace(listener) == local.Replace(target)
}
