// Package notify holds the ways of telling people about reviews, failures and gaps.
//
// A plugin implements [Notifier] and calls [RegisterPlugin] from an init function, as package
// pagerduty does. The server decides what to send, and keeps trying until it has been sent.
package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Notification is one thing that a person should know. Its texts are masked, short, and free of
// control characters, except for line breaks in Text. They come from agents all the same: escape
// them for whatever markup the receiver reads.
type Notification struct {
	// ID is the same each time a notification is sent, so that a receiver can drop a copy.
	ID string `json:"id"`
	// Event is the name by which config.events chooses it.
	Event    string    `json:"event"`
	Severity Severity  `json:"severity"`
	Time     time.Time `json:"timestamp"`
	Title    string    `json:"title"`
	Text     string    `json:"text,omitempty"`
	// Command is what to run to act on it, and TraceURL where to see the trace, if that is configured.
	Command  string `json:"command"`
	TraceURL string `json:"trace_url,omitempty"`

	RunID       string `json:"run_id"`
	AgentID     string `json:"agent_id,omitempty"`
	Service     string `json:"service,omitempty"`
	Environment string `json:"environment,omitempty"`
	ReviewID    string `json:"review_queue_id,omitempty"`
}

// Severity says how urgent a notification is.
type Severity string

// The severities.
const (
	Info    Severity = "info"
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Origin says in one line where the notification comes from.
func (n Notification) Origin() string {
	parts := []string{"run " + n.RunID, n.AgentID, n.Service, n.Environment}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// Notifier sends notifications, one at a time and in order. After an error the same one comes
// again, unless the error matches [ErrUnacceptable]. An error's text is logged, so it must hold
// no secret.
type Notifier interface {
	Notify(ctx context.Context, n Notification) error
}

// ErrUnacceptable marks a notification that its receiver will never take. It is logged and passed over.
var ErrUnacceptable = errors.New("the notification was refused")

// LaterError asks for a pause before the next attempt.
type LaterError struct {
	Err   error
	After time.Duration
}

func (e *LaterError) Error() string { return e.Err.Error() }
func (e *LaterError) Unwrap() error { return e.Err }

// Settings is what a notifier is made with.
type Settings struct {
	Workspace *workspace.Workspace
	// Config is the entry's config, less events. Its Decode refuses unknown keys.
	Config workspace.Block
	// Out is the server's stdout. In any other command it is stderr, since stdout has its results.
	Out io.Writer
}

// Secret returns the secret that the *_ref under a key names.
func (s Settings) Secret(key, ref string) (string, error) {
	if ref == "" {
		return "", fmt.Errorf("%s is missing", key)
	}
	secret, err := s.Workspace.Secret(ref)
	if err != nil {
		return "", fmt.Errorf("%s: %w", key, err)
	}
	return secret, nil
}

// Factory makes a notifier. It must not connect to anything.
type Factory func(Settings) (Notifier, error)

var builtIn = map[string]Factory{"terminal": newTerminal, "stdout": newStdout, "slack": newSlack, "email": newEmail, "webhook": newWebhook}

var plugins = struct {
	sync.Mutex
	byID map[string]Factory
}{byID: map[string]Factory{}}

// RegisterPlugin makes a notifier available as `source: plugin` with this provider_id.
func RegisterPlugin(id string, factory Factory) {
	plugins.Lock()
	defer plugins.Unlock()
	if plugins.byID[id] != nil {
		panic("notify: plugin registered twice: " + id)
	}
	plugins.byID[id] = factory
}

// New makes the notifier of one entry of a workspace's notifications.
func New(ws *workspace.Workspace, entry workspace.Notification, out io.Writer) (Notifier, error) {
	plugins.Lock()
	factory, ids := plugins.byID[entry.ProviderID], slices.Sorted(maps.Keys(plugins.byID))
	plugins.Unlock()
	if entry.Source != "plugin" {
		if factory = builtIn[entry.Source]; factory == nil {
			return nil, fmt.Errorf("the source is %q: use %s or plugin", entry.Source, strings.Join(slices.Sorted(maps.Keys(builtIn)), ", "))
		}
	} else if factory == nil {
		return nil, fmt.Errorf("provider_id is %q: this build has %s", entry.ProviderID, strings.Join(ids, ", "))
	}
	config := maps.Clone(entry.Config)
	delete(config, "events")
	notifier, err := factory(Settings{Workspace: ws, Config: config, Out: out})
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	return notifier, nil
}
