// Package forward sends the log's runs to Jaeger or Tempo as traces.
//
// A span goes once its run has moved past it, and the rest when the run ends or goes stale.
// What is sent depends only on the log and the round, so a resend is identical.
package forward

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"time"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/follow"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/runtime/price"
	"github.com/swarmkit/swarmkit/semconv"
)

// Source is what a forwarder reads.
type Source struct {
	Log        audit.Reader
	Index      *index.Writer
	Prices     *price.Table
	StaleAfter time.Duration
}

// State is what a forwarder keeps beside its cursor: the traces that it has not sent whole.
// Every other span of the records before the cursor has been sent.
type State struct {
	Open map[string]openTrace `json:"open,omitempty"`
}

type openTrace struct {
	// StaleAt is when the held spans go as they are; zero while the trace waits for a person.
	StaleAt int64    `json:"stale_at,omitempty"`
	Held    []string `json:"held"`
	Bytes   int      `json:"bytes"`
}

// notes is what a forwarder remembers of a trace that is in memory.
type notes struct {
	sent  map[scope.SpanID]bool
	bytes int
}

type forwarder struct {
	Source
	target    *Target
	assembler *scope.Assembler[notes]
	// through is where the assembler stands.
	through int64
	// graceEnds keeps runs from going stale before their senders can reach a server that was down.
	graceEnds int64
}

// Follower returns the follower that forwards to a target.
func Follower(source Source, target *Target) follow.Follower[State] {
	f := &forwarder{Source: source, target: target, graceEnds: time.Now().Add(min(source.StaleAfter, 30*time.Second)).UnixNano()}
	return follow.Follower[State]{
		Name: "forward/" + target.name, Handle: f.handle, Due: f.due, Exact: true,
		Gather: 200 * time.Millisecond,
	}
}

func (f *forwarder) due(state *State) (at int64) {
	for _, open := range state.Open {
		if open.StaleAt != 0 && (at == 0 || open.StaleAt < at) {
			at = open.StaleAt
		}
	}
	if at == 0 {
		return 0
	}
	return max(at, f.graceEnds)
}

func (f *forwarder) handle(ctx context.Context, round follow.Round, state *State) error {
	if err := f.Index.Sync(ctx, round.Through); err != nil {
		return err
	}
	if f.assembler == nil || f.through != round.After {
		f.assembler = &scope.Assembler[notes]{Log: f.Log, Directory: &f.Index.Index, Prices: f.Prices, KeepPayloads: true}
		f.assembler.StartAfter(round.After)
	}
	f.through = -1 // until the round has succeeded, the assembler is of no use to another
	f.assembler.Add(round.Records)
	var stale [][16]byte
	for id, open := range state.Open {
		if open.StaleAt != 0 && open.StaleAt <= round.Now {
			var trace [16]byte
			_, _ = hex.Decode(trace[:], []byte(id)) // this package wrote it
			stale = append(stale, trace)
		}
	}
	entries, err := f.assembler.Assemble(ctx, stale...)
	if err != nil {
		return err
	}
	b := newBatch(f.target.limits)
	for _, entry := range entries {
		f.take(entry, round, state, b)
	}
	for _, request := range b.requests {
		if err := round.Retry(ctx, func() error { return f.target.send(ctx, request) }); err != nil {
			return err
		}
	}
	f.assembler.Evict()
	f.through = round.Through
	return nil
}

// take adds to the batch what can now go of a trace, and notes what is held back.
func (f *forwarder) take(entry *scope.Entry[notes], round follow.Round, state *State, b *batch) {
	id := hex.EncodeToString(entry.ID[:])
	if entry.State.sent == nil {
		f.recall(entry, state.Open[id], round.After)
	}
	open := openTrace{StaleAt: f.staleAt(&entry.Trace)}
	stale := open.StaleAt != 0 && open.StaleAt <= round.Now
	b.traceBytes = &entry.State.bytes
	for _, run := range entry.Runs {
		b.addForeign(run)
		if !slices.ContainsFunc(run.Steps, func(s *scope.Step) bool { return !s.Origin.Trusted() }) {
			continue // the server's notes about itself are no run
		}
		for _, span := range run.Spans {
			switch {
			case len(span.Steps) > 0 && span.Steps[0].Kind != audit.KindEvent:
			case entry.State.sent[span.ID]:
				b.addLate(span)
			case stale || ready(span):
				b.addSpan(span)
				entry.State.sent[span.ID] = true
			default:
				open.Held = append(open.Held, hex.EncodeToString(span.ID[:]))
			}
		}
	}
	if open.Bytes = entry.State.bytes; len(open.Held) == 0 {
		delete(state.Open, id)
		return
	}
	if state.Open == nil {
		state.Open = map[string]openTrace{}
	}
	state.Open[id] = open
}

// ready reports whether nothing more is expected to change a span.
func ready(span *scope.Span) bool {
	awaitsParent := span.Scope == semconv.ScopeRun && span.Run.ParentAgentID != "" && span.ParentID() == scope.SpanID{}
	return span.Settled && !awaitsParent
}

func (f *forwarder) staleAt(trace *scope.Trace) (heard int64) {
	for _, run := range trace.Runs {
		if run.Status == semconv.StatusWaiting {
			return 0
		}
		heard = max(heard, run.LastHeard)
	}
	return heard + int64(f.StaleAfter)
}

// recall works out what was sent of a trace that is new to memory: all that it had before this
// round, except what was held.
func (f *forwarder) recall(entry *scope.Entry[notes], open openTrace, cursor int64) {
	entry.State = notes{sent: map[scope.SpanID]bool{}, bytes: open.Bytes}
	var earlier []*scope.Step
	for _, run := range entry.Runs {
		for _, s := range run.Steps {
			if s.Position <= cursor {
				earlier = append(earlier, s)
			}
		}
	}
	slices.SortFunc(earlier, func(a, b *scope.Step) int { return cmp.Compare(a.Position, b.Position) })
	held := map[string]bool{}
	for _, id := range open.Held {
		held[id] = true
	}
	for _, trace := range scope.BuildSteps(earlier, f.Prices) {
		for _, run := range trace.Runs {
			for _, span := range run.Spans {
				if !held[hex.EncodeToString(span.ID[:])] {
					entry.State.sent[span.ID] = true
					for _, s := range span.Steps {
						markSent(s)
					}
				}
			}
		}
	}
	for _, s := range earlier {
		if s.Kind != audit.KindEvent {
			markSent(s)
		}
	}
}

// markSent drops a step's payload, which both frees it and records that the step has gone:
// a stored payload is never empty.
func markSent(s *scope.Step) { s.Payload = "" }

func isSent(s *scope.Step) bool { return s.Payload == "" }
