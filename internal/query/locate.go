package query

import (
	"context"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/runtime/event"
)

// located is a run's row and the places of its trace's runs, which hold for the log up to head.
type located struct {
	run   index.Run
	trace []index.Run
	head  int64
}

// locate finds the run that name names, with some of its columns.
//
// During ingest the tables are always a little behind, and bringing them up to date is most of a
// call's time. It is left out if none of the records that they lack has to do with the run.
func (s *Store) locate(ctx context.Context, columns *duck.Table[index.Run], name string) (located, error) {
	if bounds, lacking, ok := s.uncovered(ctx); ok && !slices.ContainsFunc(lacking, mayBeNamed(name)) {
		at, err := s.locateAsOf(context.WithValue(ctx, asOfKey{}, bounds), columns, name)
		if err == nil && strings.HasPrefix(at.run.ID, name) && at.run.PausedOn == "" && !slices.ContainsFunc(lacking, at.concerns()) {
			return at, nil
		}
	}
	ctx, err := s.asOfNow(ctx)
	if err != nil {
		return located{}, err
	}
	return s.locateAsOf(ctx, columns, name)
}

func (s *Store) locateAsOf(ctx context.Context, columns *duck.Table[index.Run], name string) (at located, err error) {
	at.head = ctx.Value(asOfKey{}).(audit.Bounds).Head
	if s.Live != nil && columns == index.Places {
		at.trace = s.Live.PlacesAround(name)
		if i := slices.IndexFunc(at.trace, func(r index.Run) bool { return r.ID == name && r.Listed }); i >= 0 {
			at.run = at.trace[i]
			return at, nil
		}
	}
	if at.run, err = s.find(ctx, columns, name); err == nil {
		at.trace, err = s.traceRuns(ctx, at.run)
	}
	return at, err
}

// uncovered returns the envelopes of the records that the tables may lack, if there are some and
// reading them is quicker than waiting for the tables.
func (s *Store) uncovered(ctx context.Context) (bounds audit.Bounds, envelopes []*audit.Envelope, ok bool) {
	// About as many as the log has in memory.
	const most = 3 * audit.Page
	if s.Live == nil || ctx.Value(asOfKey{}) != nil {
		return bounds, nil, false
	}
	bounds, err := s.Log.Bounds(ctx)
	lag := s.Live.Lag() // after the bounds, so that a log that has grown makes the range too long and not too short
	if err != nil || lag == 0 || lag > most {
		return bounds, nil, false
	}
	covered := max(bounds.Head-lag, 0)
	if s.Live.Sync(ctx, covered) != nil { // it has work only after retention
		return bounds, nil, false
	}
	err = audit.Scan(ctx, s.Log, audit.Range{After: covered, Through: bounds.Head}, func(records []audit.Record) error {
		for i := range records {
			if i == 0 || records[i].Envelope != records[i-1].Envelope {
				envelopes = append(envelopes, records[i].Envelope)
			}
		}
		return nil
	})
	return bounds, envelopes, err == nil
}

// mayBeNamed returns the test of whether an envelope's run is a candidate for a name.
func mayBeNamed(name string) func(*audit.Envelope) bool {
	named := event.OTelTraceID(name)
	return func(e *audit.Envelope) bool {
		trace, _ := e.Trace()
		return strings.HasPrefix(e.RunID, name) || trace == named
	}
}

// concerns returns the test of whether an envelope's records could change what was located.
func (at located) concerns() func(*audit.Envelope) bool {
	runs := make(map[audit.RunKey]bool, len(at.trace))
	for i := range at.trace {
		runs[at.trace[i].Key] = true
	}
	return func(e *audit.Envelope) bool {
		trace, _ := e.Trace()
		return runs[e.Key] || index.TraceKey(trace) == at.run.TraceKey || e.SessionID != "" && e.SessionID == at.run.SessionID
	}
}
