package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/scope"
)

func (s *Store) streamRun(ctx context.Context, req EventsRequest, out *sender) error {
	at, err := s.locate(ctx, index.Places, req.Run)
	if err != nil {
		return err
	}
	family := familyIn(at.trace, at.run)
	if req.Follow { // following also asks how the run stands
		if family, err = s.Family(ctx, at.run); err != nil {
			return err
		}
	}
	after := req.From.After
	if after == 0 {
		after = cmp.Or(req.From.Through, at.head)
		out.mark(Cursor{Through: after, Skip: req.From.Skip})
		if err := s.sendInTimeOrder(ctx, family, after, req.From.Skip, out); err != nil {
			return err
		}
	}
	if !req.Follow {
		return out.flush()
	}
	f := &follower{Store: s, out: out, family: family}
	return s.tail(ctx, after, true, func(r audit.Range) (bool, error) { return f.send(ctx, r) })
}

// follower sends a run's events as they arrive.
type follower struct {
	*Store
	out    *sender
	family []index.Run
}

func (f *follower) has(runID string) bool {
	return slices.ContainsFunc(f.family, func(row index.Run) bool { return row.ID == runID })
}

// send sends the family's records in a range, and reports whether the run is over.
func (f *follower) send(ctx context.Context, r audit.Range) (done bool, err error) {
	trace := f.family[0].Trace()
	var related []audit.Record
	var envelope *audit.Envelope
	var member, near, strangers bool
	err = audit.Scan(ctx, f.Log, r, func(records []audit.Record) error {
		for i := range records {
			if records[i].Envelope != envelope {
				envelope = records[i].Envelope
				id, _ := envelope.Trace()
				member = f.has(envelope.RunID)
				near = member || id == trace
			}
			if near {
				related, strangers = append(related, records[i]), strangers || !member
			}
		}
		return nil
	})
	// Only the derived tables know whether a new run of the trace is a descendant.
	if err == nil && strangers {
		err = f.refresh(ctx)
	}
	for i := 0; err == nil && i < len(related); i++ {
		if f.has(related[i].RunID) {
			err = f.out.add(&related[i])
		}
	}
	if err == nil {
		err = f.out.reach(Cursor{After: r.Through})
	}
	if err == nil && !strangers && (!f.family[0].Open() || slices.ContainsFunc(related, func(r audit.Record) bool { return scope.MayEndRun(&r) })) {
		err = f.refresh(ctx)
	}
	run := &f.family[0]
	if err != nil || !run.Over() || slices.ContainsFunc(f.family, func(row index.Run) bool { return row.LastPosition > r.Through }) {
		return false, err
	}
	return true, f.out.reach(Cursor{Done: true})
}

func (f *follower) refresh(ctx context.Context) (err error) {
	if _, err = f.Current(ctx); err == nil {
		f.family, err = f.Family(ctx, f.family[0])
	}
	return err
}
