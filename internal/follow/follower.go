package follow

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/swarmkit/swarmkit/audit"
)

// StatePrefix starts the state keys under which cursors are kept.
const StatePrefix = "follower/"

// roundRecords is the most that one round covers.
const roundRecords = 2 * audit.Page

// Round is one step of a follower.
type Round struct {
	audit.Range
	// Now is the log's time at the end of the round: the clock's if the round ends at the head,
	// and else when its last record was received.
	Now     int64
	Records []audit.Record `json:"-"`
	// Progress offers retries whose failures show in the follower's status.
	*Progress `json:"-"`
}

// Follower describes a follower whose own durable state is an S, kept as JSON beside its cursor.
type Follower[S any] struct {
	Name string
	// Handle does a round's work and updates the state. After an error the state is put back
	// and the round comes again.
	Handle func(ctx context.Context, round Round, state *S) error
	// Due, if set, returns the time in nanoseconds at which the state wants a round even if no
	// record has come, or zero.
	Due func(state *S) int64
	// Gather is how long to let records collect before a round.
	Gather time.Duration
	// FromHead makes a new follower start at the head instead of the beginning.
	FromHead bool
	// Exact makes a round come again exactly as it was even after a crash, for one more write.
	Exact bool
}

type saved[S any] struct {
	Cursor  int64  `json:"cursor"`
	Pending *Round `json:"pending,omitempty"`
	State   S      `json:"state"`
}

type runner[S any] struct {
	Follower[S]
	*Progress
	log   *audit.Log
	lease audit.Lease
	saved[S]
}

// Start runs a follower in the group.
func Start[S any](g *Group, f Follower[S]) error {
	r := &runner[S]{Follower: f, Progress: &Progress{group: g, name: f.Name}, log: g.log}
	if err := r.load(g.ctx); err != nil {
		return fmt.Errorf("follower %s: %w", f.Name, err)
	}
	g.mu.Lock()
	g.members = append(g.members, r.Progress)
	g.mu.Unlock()
	g.running.Go(r.run)
	return nil
}

// run follows the log whenever no other node does, until the group stops.
func (r *runner[S]) run() {
	for g := r.group; ; {
		ended := false
		ran, err := r.log.WithLease(g.ctx, StatePrefix+r.Name, func(ctx context.Context, lease audit.Lease) {
			r.lease = lease
			r.elsewhere.Store(false)
			r.follow(ctx)
			ended = lease.Held().Err() == nil
		})
		if ended {
			return
		}
		if !ran {
			if r.elsewhere.Store(err == nil); err == nil {
				err = r.load(g.ctx) // for the status
			}
			r.report(err)
		}
		select {
		case <-g.draining:
			return
		case <-time.After(audit.LeaseRetry):
		}
	}
}

func (r *runner[S]) follow(ctx context.Context) {
	// Another node may have moved the cursor since it was read.
	if r.log.IsShared() && r.Retry(ctx, func() error { return r.load(ctx) }) != nil {
		return
	}
	for r.wait(ctx) {
		reload := false
		err := r.Retry(ctx, func() (err error) {
			if reload {
				err = r.load(ctx)
			}
			if reload = true; err != nil {
				return err
			}
			return r.round(ctx)
		})
		if err != nil {
			return
		}
	}
}

func (r *runner[S]) load(ctx context.Context) error {
	value, err := audit.StateValue(ctx, r.log, StatePrefix+r.Name)
	if err == nil && value == nil && r.FromHead {
		if value, err = json.Marshal(&saved[S]{Cursor: r.log.Head()}); err == nil {
			value, err = r.log.StateOnce(ctx, StatePrefix+r.Name, value)
		}
	}
	if err != nil {
		return err
	}
	// The node that saved it may have seen more of the log than this one has.
	if _, err := r.log.Bounds(ctx); err != nil {
		return err
	}
	if r.saved = (saved[S]{}); value != nil {
		err = json.Unmarshal(value, &r.saved)
	}
	r.cursor.Store(r.Cursor)
	return err
}

func (r *runner[S]) save(ctx context.Context) error {
	value, err := json.Marshal(&r.saved)
	if err != nil {
		return err
	}
	return r.lease.SetState(context.WithoutCancel(ctx), StatePrefix+r.Name, value)
}

// wait reports whether there is a round to do.
func (r *runner[S]) wait(ctx context.Context) bool {
	if lag := r.log.Head() - r.Cursor; r.Pending != nil || lag >= roundRecords || r.group.isDraining() {
		return ctx.Err() == nil && (r.Pending != nil || lag > 0)
	}
	var due <-chan time.Time
	if r.Due != nil {
		if at := r.Due(&r.State); at != 0 {
			due = time.After(time.Until(time.Unix(0, at)))
		}
	}
	select {
	case <-ctx.Done():
		return false
	case <-due:
		return true
	case <-r.log.Grown(r.Cursor):
		select {
		case <-time.After(r.Gather):
			return true
		case <-r.group.draining:
		}
	case <-r.group.draining:
	}
	return r.wait(ctx)
}

func (r *runner[S]) round(ctx context.Context) (err error) {
	bounds := r.log.Known()
	after := max(r.Cursor, bounds.Pruned)
	round := Round{Range: audit.FirstPage(ctx, r.log, audit.Range{After: after, Through: min(bounds.Head, after+roundRecords)}), Now: time.Now().UnixNano()}
	if r.Pending != nil {
		round = *r.Pending
	}
	if round.Records, err = r.log.Read(ctx, round.Range); err != nil {
		return err
	}
	if r.Pending == nil {
		if n := len(round.Records); n > 0 && round.Through < bounds.Head {
			round.Now = round.Records[n-1].Received
		}
		if r.Exact {
			r.Pending = &round
			if err := r.save(ctx); err != nil {
				return err
			}
		}
	}
	round.Progress = r.Progress
	if err := r.Handle(ctx, round, &r.State); err != nil {
		return err
	}
	r.Cursor, r.Pending = max(r.Cursor, round.Through), nil
	if err := r.save(ctx); err != nil {
		return err
	}
	r.cursor.Store(r.Cursor)
	return nil
}
