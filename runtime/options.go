package swarmkit

import (
	"log/slog"
	"time"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Defaults of the spool.
const (
	DefaultSpoolLimit    = 1 << 30
	DefaultSpoolPatience = 30 * time.Second
	minSpoolLimit        = 64 << 10
)

// Option changes how [Open] sets the SDK up.
type Option func(*config)

type config struct {
	workspace         *workspace.Workspace
	dir               string
	service, endpoint string
	noDelivery        bool
	spoolLimit        int64
	spoolPatience     time.Duration
	sinks             []func(event.Event)
	confirmer         Confirmer
	report            func(error)
}

func newConfig(options []Option) config {
	c := config{spoolLimit: DefaultSpoolLimit, spoolPatience: DefaultSpoolPatience, report: logTrouble}
	for _, option := range options {
		option(&c)
	}
	return c
}

func logTrouble(err error) { slog.Warn("swarmkit: " + err.Error()) }

// WithWorkspaceDir names the workspace, which is otherwise found as [workspace.Find] says.
func WithWorkspaceDir(dir string) Option { return func(c *config) { c.dir, c.workspace = dir, nil } }

// WithWorkspace uses a workspace that is already loaded.
func WithWorkspace(w *workspace.Workspace) Option { return func(c *config) { c.workspace = w } }

// WithService sets service.name, unless the OTEL_* variables do. The default is the program's name.
func WithService(name string) Option { return func(c *config) { c.service = name } }

// WithEndpoint sends to an OTLP/gRPC endpoint, http://host:port or https://host:port, whichever the
// OTEL_* variables name.
func WithEndpoint(url string) Option { return func(c *config) { c.endpoint = url } }

// WithoutDelivery keeps events in the process: there is no spool, and nothing is sent. Policy still applies.
func WithoutDelivery() Option { return func(c *config) { c.noDelivery = true } }

// WithSpoolLimit bounds the bytes in the workspace's spools. Past the limit a step waits up to
// patience for room, and then fails with [ErrSpoolFull] without having begun.
func WithSpoolLimit(bytes int64, patience time.Duration) Option {
	return func(c *config) { c.spoolLimit, c.spoolPatience = bytes, patience }
}

// WithSink passes each event to sink after redaction, before the call that emitted it returns.
// Unlike a subscriber, a sink holds the run up. It is called from several goroutines, in order
// within a run, and must not call the SDK.
func WithSink(sink func(event.Event)) Option {
	return func(c *config) { c.sinks = append(c.sinks, sink) }
}

// WithConfirmer says who answers when a rule's effect is confirm. By default the question goes
// to the review queue, and without delivery the action is refused.
func WithConfirmer(confirmer Confirmer) Option { return func(c *config) { c.confirmer = confirmer } }

// WithErrorHandler receives the trouble that no call can return, such as a failing delivery. The
// default logs a warning with log/slog. The same trouble is passed on at most once a minute.
func WithErrorHandler(handler func(error)) Option { return func(c *config) { c.report = handler } }
