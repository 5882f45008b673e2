package swarmkit

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/internal/delivery"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

// newID returns a version 4 UUID. Ids must be unique but need not be secret, and the runtime's
// generator is several times cheaper than crypto/rand.
func newID() (id uuid.UUID) {
	binary.BigEndian.PutUint64(id[:], rand.Uint64())
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	id[6] = id[6]&0x0f | 0x40
	id[8] = id[8]&0x3f | 0x80
	return id
}

// heard reports whether the run's events go anywhere.
func (r *run) heard() bool { return r.sdk.redactor != nil || r.bus.Watched() }

// emit records an event about the scope itself. A failure is kept, and fails the step.
func (s *scope) emit(name string, payload object) uuid.UUID {
	if !s.run.heard() {
		return uuid.Nil
	}
	text := payload.and(s.subject).and(s.common).String()
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	id, err := s.publish(name, text, s.audit)
	s.unrecorded = cmp.Or(s.unrecorded, err)
	return id
}

// emitLast is emit for a closing event, on which the caller's notes take precedence.
func (s *scope) emitLast(name string, payload object) {
	s.update(func() {
		if len(s.notes) > 0 {
			payload = slices.Clone(s.notes).over(payload)
		}
	})
	s.emit(name, payload)
}

// publish is the one path of an event: to the bus, through redaction, to the spool and the sinks.
// The caller holds the run's lock, so a run's events take it in the order of their seq.
func (s *scope) publish(name, payload string, audit *redact.Policy) (uuid.UUID, error) {
	sdk := s.run.sdk
	e := event.Event{ID: newID(), Name: name, Envelope: s.place.Envelope, Payload: fit(payload)}
	s.run.bus.Publish(&e)
	if sdk.redactor == nil {
		return e.ID, nil
	}
	if err := sdk.redactor.Payload(&e, audit); err != nil {
		return e.ID, fmt.Errorf("swarmkit: recording %s: %w", name, err)
	}
	e.Payload = delivery.Cut(e.Payload, event.MaxBytes) // markers can be longer than what they mask
	return e.ID, s.store(&e, name == semconv.LLMStreamDelta || name == semconv.CompactionLLMDelta)
}

// store takes a redacted event. The caller holds the run's lock.
func (s *scope) store(e *event.Event, batched bool) (err error) {
	sdk := s.run.sdk
	if sdk.queue != nil {
		if s.header == "" {
			s.header = s.place.Header()
		}
		if batched {
			err = sdk.queue.Batch(s.header, e)
		} else {
			err = sdk.queue.Write(s.header, e)
		}
	}
	if err == nil {
		for _, sink := range sdk.sinks {
			sink(*e)
		}
	}
	return err
}

func (sdk *SDK) room(ctx context.Context) error {
	if sdk.queue == nil {
		return nil
	}
	return sdk.queue.Room(ctx)
}

func (sdk *SDK) mask(text string) string {
	if sdk.redactor == nil {
		return text
	}
	return sdk.redactor.Text(text)
}

func (sdk *SDK) maskID(id string) string {
	if sdk.redactor == nil {
		return id
	}
	return sdk.redactor.ID(id)
}

// RecordEvent records an event of the catalogue or of the program's own. The payload is a struct,
// [Fields] or nil. The SDK adds the envelope, and what the scope knows: a tool.* event in a tool gets
// the call's id, name and arguments. The event survives the process once this returns, and a
// cancelled context still records.
//
// Events that open or close a scope are refused: the scope's own function emits them.
func RecordEvent(ctx context.Context, name string, payload any) error {
	s := scopeOf(ctx)
	if s == nil {
		return ErrNoRun
	}
	definition := semconv.Lookup(name)
	switch {
	case name == "":
		return fmt.Errorf("swarmkit: an event needs a name")
	case definition != nil && (definition.Role == semconv.Opens || definition.Role == semconv.Closes):
		return fmt.Errorf("swarmkit: %s frames a %s scope, so only the function for that scope emits it", name, definition.Scope)
	case !s.run.heard():
		return nil
	}
	members, err := objectOf(payload)
	if err != nil {
		return fmt.Errorf("swarmkit: recording %s: %w", name, err)
	}
	if definition == nil {
		name = s.run.sdk.maskID(strings.ToValidUTF8(name, "\uFFFD"))
	}
	return s.record(ctx, name, definition, members)
}

// record puts an event in the scope that it is about, or else in s.
func (s *scope) record(ctx context.Context, name string, definition *semconv.Definition, members object) error {
	if err := s.run.sdk.room(ctx); err != nil {
		return err
	}
	audit := s.inherited
	if definition != nil {
		kind := definition.Scope
		if name == semconv.SafetyDestructiveAction || name == semconv.SafetyInjectionSignal {
			kind = semconv.ScopeTool
		}
		if about := s.enclosing(kind); about != nil {
			if about == s {
				audit = s.audit
			}
			s, members = about, members.over(about.subject)
			if slices.Contains(definition.Inputs, "arguments") || slices.Contains(definition.Facts, "arguments") {
				members = members.over(about.arguments)
			}
		}
	}
	text := members.over(s.common).String()
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	// A goroutine may outlive its scope. Its events then go to the nearest scope that is open.
	for s.ended && s != s.run.scope {
		s = s.parent
	}
	_, err := s.publish(name, text, audit)
	return err
}

// Annotate adds fields to the closing event of the scope in ctx, such as token_estimate_after on a
// turn. They take precedence over the SDK's own.
func Annotate(ctx context.Context, payload any) error {
	s := scopeOf(ctx)
	if s == nil {
		return ErrNoRun
	}
	members, err := objectOf(payload)
	if err != nil {
		return fmt.Errorf("swarmkit: annotating: %w", err)
	}
	for _, key := range keysOf(members.String()) {
		if slices.Contains(keysOf(slices.Concat(s.subject, s.common).String()), key) {
			return fmt.Errorf("swarmkit: annotating: %q identifies the scope, and cannot be changed", key)
		}
	}
	s.update(func() { s.notes = members.over(s.notes) })
	return nil
}
