// Package recorder lets a test assert on the events of an agent, with no server and no files of
// its own.
package recorder

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Recorder keeps events as they would be stored: after redaction. An event is there as soon as the
// call that emitted it returns. The zero Recorder is ready for [swarmkit.WithSink].
type Recorder struct {
	mu     sync.Mutex
	events []Event
}

// Event is a recorded event.
type Event struct{ event.Event }

// Get returns a field of the payload by its gjson path, such as "usage.input_tokens".
func (e Event) Get(path string) gjson.Result { return gjson.Get(e.Payload, path) }

// New returns an SDK that delivers nowhere but to the recorder, and closes it when the test ends.
// Its workspace is a temporary one whose workspace.yaml holds config, which may be empty.
func New(t testing.TB, config string, options ...swarmkit.Option) (*swarmkit.SDK, *Recorder) {
	t.Helper()
	dir, r := t.TempDir(), new(Recorder)
	if err := os.WriteFile(filepath.Join(dir, workspace.ConfigFile), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	sdk, err := swarmkit.Open(append([]swarmkit.Option{
		swarmkit.WithWorkspaceDir(dir), swarmkit.WithoutDelivery(), swarmkit.WithSink(r.Record),
	}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := sdk.Close(); err != nil {
			t.Error(err)
		}
	})
	return sdk, r
}

// Record adds an event.
func (r *Recorder) Record(e event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, Event{e})
}

// Events returns the events with one of the names, or all if none is given, oldest first.
func (r *Recorder) Events(names ...string) []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e Event) bool { return len(names) > 0 && !slices.Contains(names, e.Name) })
}

// Names returns the names of all events, oldest first.
func (r *Recorder) Names() []string {
	var names []string
	for _, e := range r.Events() {
		names = append(names, e.Name)
	}
	return names
}

// One returns the only event of that name, and ends the test if there are none or several.
func (r *Recorder) One(t testing.TB, name string) Event {
	t.Helper()
	events := r.Events(name)
	if len(events) != 1 {
		t.Fatalf("want one %s, got %d among %v", name, len(events), r.Names())
	}
	return events[0]
}
