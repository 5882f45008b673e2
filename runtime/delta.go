package swarmkit

import (
	"cmp"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

// Values of [Delta.Kind].
const (
	KindText      = "text"
	KindReasoning = "reasoning"
)

// Delta is one chunk of a model's stream.
type Delta struct {
	// Kind is text unless it is set.
	Kind string
	Text string
	// ProviderEvent is the provider's name for the chunk.
	ProviderEvent string
}

// stream counts a call's deltas.
type stream struct {
	deltas, textChars, reasoningChars int64
	closed                            bool
	// label is the last Kind and ProviderEvent, and members is those as masked JSON.
	label   Delta
	members object
	scratch object
}

// Text records a chunk of the answer. See [ModelCall.Delta].
func (c *ModelCall) Text(text string) error { return c.Delta(Delta{Text: text}) }

// Reasoning records a chunk of the model's reasoning. See [ModelCall.Delta].
func (c *ModelCall) Reasoning(text string) error {
	return c.Delta(Delta{Kind: KindReasoning, Text: text})
}

// Delta records a chunk. Chunks reach the spool in batches, within 20 ms and before any later event.
// An error also fails the call when it ends, so a caller may ignore it here. Chunks that come after
// the call has ended are not part of it.
func (c *ModelCall) Delta(d Delta) error {
	if refused := c.refused.Load(); refused != nil {
		return *refused
	}
	r := c.scope.run
	err := r.sdk.room(c.scope.ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	st, length := &c.stream, chars(d.Text)
	if st.closed {
		return nil
	}
	if d.Kind == KindReasoning {
		st.reasoningChars += length
	} else {
		st.textChars += length
	}
	if st.deltas++; err == nil && r.heard() {
		err = c.publish(d, length)
	}
	if err != nil {
		c.scope.unrecorded = cmp.Or(c.scope.unrecorded, err)
		c.refused.Store(new(err))
	}
	return err
}

func (c *ModelCall) publish(d Delta, length int64) error {
	s, name, st := c.scope, semconv.LLMStreamDelta, &c.stream
	if c.compaction != nil {
		s, name = c.compaction, semconv.CompactionLLMDelta
	}
	sdk := s.run.sdk
	if label := (Delta{Kind: cmp.Or(d.Kind, KindText), ProviderEvent: d.ProviderEvent}); label != st.label {
		st.label = label
		st.members = st.members[:0].text("kind", sdk.mask(label.Kind)).text("provider_event_type", sdk.mask(label.ProviderEvent))
		if st.members = st.members.and(s.common); c.compaction != nil {
			st.members = st.members.and(c.scope.subject)
		}
	}
	st.scratch = st.scratch[:0].int("delta_index", st.deltas-1).int("chars", length).and(st.members)
	if s.run.bus.Watched() || sdk.redactor == nil || sdk.redactor.Level() == event.Detailed {
		st.scratch = event.AppendQuoted(st.scratch.key("text"), d.Text)
		_, err := s.publish(name, st.scratch.String(), s.audit)
		return err
	}
	// Nobody will see the text, and the rest is masked already, so the redactor has nothing to do.
	st.scratch = append(st.scratch, '}')
	st.scratch[0] = '{'
	e := event.Event{ID: newID(), Name: name, Envelope: s.place.Envelope, Payload: string(st.scratch), Level: sdk.redactor.Level()}
	s.run.bus.Publish(&e)
	return s.store(&e, true)
}
