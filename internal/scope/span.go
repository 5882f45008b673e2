package scope

import (
	"encoding/binary"

	"github.com/swarmkit/swarmkit/internal/foreign"
	"github.com/swarmkit/swarmkit/semconv"
)

// SpanID is an OTel span id.
type SpanID = [8]byte

// Span is one scope of a run.
type Span struct {
	// Span describes it. Status is running or waiting while it is open.
	semconv.Span
	Run *Run
	ID  SpanID
	// Parent is nil for the root of a trace. The parent of an execution lies in another run.
	Parent *Span
	// WireParent is the parent that the producer stated. It may be a span that the log lacks.
	WireParent SpanID
	// Start and End are in nanoseconds. An open span ends at its run's latest event.
	Start, End int64
	Steps      []*Step
	// Message says why the scope failed.
	Message string
	// Closed is set once the span has ended, and Settled once no event is expected to trail it.
	Closed, Settled bool
	// OnWire is set when the producer chose the ID.
	OnWire bool
	// Figures is the scope's own account of model use. Span.Usage and Span.CostUSD are set only
	// where it is the one that counts.
	Figures Figures
	// Foreign is set for another library's span, whose record is its only step.
	Foreign *foreign.Node

	scopeID string
	// ordinal is the span's place in its run's order of opening.
	ordinal int
	// opened is set by the scope's opening event, and begun once a tool call is acted on.
	opened, begun bool
	// appended is set once a tool's result has joined the history.
	appended bool
	// unseen counts model requests that the scope reveals but that have no span.
	unseen int
	// modelBelow is set when a descendant has figures, which then count instead of this span's.
	modelBelow bool
	// covers is set when a model call lies within the span in time, though not in the tree.
	covers bool
	// stated is what Figures was before a foreign span of the same call added to it.
	stated *Figures
}

// ParentID returns the id of the span's parent, or zero.
func (s *Span) ParentID() SpanID {
	if s.WireParent == (SpanID{}) && s.Parent != nil {
		return s.Parent.ID
	}
	return s.WireParent
}

// Has reports whether the span holds an event of that name.
func (s *Span) Has(name string) bool {
	for _, step := range s.Steps {
		if step.Name == name {
			return true
		}
	}
	return false
}

// contains reports whether the span was under way at a time.
func (s *Span) contains(time int64) bool { return s.Start <= time && (time <= s.End || !s.Closed) }

// DeriveID returns the id of an inferred span: the same for the same run, label and occurrence.
func DeriveID(runKey int64, label string, occurrence int) (id SpanID) {
	// FNV-1a with a final mix. The run key, a cryptographic hash, keeps runs apart.
	h := uint64(runKey)
	for i := range len(label) {
		h = (h ^ uint64(label[i])) * 0x100000001b3
	}
	h += uint64(occurrence) * 0x9e3779b97f4a7c15
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	binary.BigEndian.PutUint64(id[:], max(h^h>>31, 1))
	return id
}

// Position returns the position of the span's first event.
func (s *Span) Position() int64 {
	if len(s.Steps) == 0 {
		return s.Run.FirstPosition
	}
	return s.Steps[0].Position
}

// Skill returns the nearest skill that the span is, or lies in within its run.
func (s *Span) Skill() string {
	for above := s; above != nil && above.Run == s.Run; above = above.Parent {
		if above.Scope == semconv.ScopeSkill {
			return above.Subject
		}
	}
	return ""
}
