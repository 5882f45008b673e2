package control

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/gate"
	"github.com/swarmkit/swarmkit/semconv"
)

// board knows who waits for news of which run.
type board struct {
	mu      sync.Mutex
	waiters map[string][]waiter
	// stopped holds the traces in which a run has been asked to stop, and concerned their runs.
	// A poll for any other run needs no query.
	stopped   map[[16]byte]bool
	concerned map[string]bool
	// through is the last position that has been looked at; advanced is closed when it moves.
	through  int64
	advanced chan struct{}
	// pickups are closed when an agent is handed the event with that id.
	pickups map[string]chan struct{}
}

// waiter gets the records that may end its wait, or nil for "look again". One that is behind
// misses some, which is harmless: it looks again after each.
type waiter chan *audit.Record

func newBoard() board {
	return board{waiters: map[string][]waiter{}, through: -1, advanced: make(chan struct{}), pickups: map[string]chan struct{}{}}
}

// Watch follows the log and wakes those whom it concerns, until ctx ends.
func (d *Desk) Watch(ctx context.Context) {
	after := d.Log.Head()
	d.persist(ctx, func() error { return d.loadStopped(ctx) })
	for {
		d.mu.Lock()
		close(d.advanced)
		d.through, d.advanced = after, make(chan struct{})
		d.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-d.Log.Grown(after):
		}
		head := d.Log.Head()
		d.persist(ctx, func() error {
			return audit.Scan(ctx, d.Log, audit.Range{After: after, Through: head}, func(records []audit.Record) error {
				if d.announce(records) {
					return d.loadStopped(ctx)
				}
				return nil
			})
		})
		after = head
	}
}

// announce reports whether a stop is among the records.
func (d *Desk) announce(records []audit.Record) (stop bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range records {
		r := &records[i]
		if len(d.stopped) > 0 && r.Position == r.First && !d.concerned[r.RunID] {
			if trace, _ := r.Trace(); d.stopped[trace] {
				d.concerned[strings.Clone(r.RunID)] = true
				d.wake(r.RunID, nil)
			}
		}
		switch r.Name {
		case semconv.HITLRequested:
			if r.Origin != audit.OriginImport && gjson.Get(r.Payload, "deadline").Type != gjson.Null {
				select {
				case d.asked <- struct{}{}:
				default:
				}
			}
			d.wake(r.RunID, r)
		case semconv.StopRequested, semconv.HITLResolved:
			if r.Origin.Trusted() {
				stop = stop || r.Name == semconv.StopRequested
				d.wake(r.RunID, r)
			}
		case semconv.SessionStart, semconv.RunStarted, semconv.SessionEnd, semconv.RunEnded:
			d.wake(r.RunID, r)
		}
	}
	return stop
}

// wake needs the lock.
func (b *board) wake(runID string, r *audit.Record) {
	for _, w := range b.waiters[runID] {
		select {
		case w <- r:
		default:
		}
	}
}

func (d *Desk) loadStopped(ctx context.Context) error {
	if _, err := d.Query.Current(ctx); err != nil {
		return err
	}
	stopped, concerned := map[[16]byte]bool{}, map[string]bool{}
	err := d.Query.Index.DB.Query(ctx, func(row *duck.Row) {
		var trace [16]byte
		concerned[row.Text()] = true
		_, _ = hex.Decode(trace[:], []byte(row.Text())) // the index wrote it
		stopped[trace] = true
	}, "SELECT run_id, otel_trace_id FROM run_rows WHERE trace_key IN (SELECT trace_key FROM run_rows WHERE stop_position > 0)")
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopped, d.concerned = stopped, concerned
	for runID := range concerned {
		d.wake(runID, nil)
	}
	return nil
}

func (b *board) isConcerned(runID string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.concerned[runID]
}

// poll calls look at once and after each piece of news of the runs, until it is done or time is up.
func (d *Desk) poll(ctx context.Context, runIDs []string, timeoutMS int64, look func(news *audit.Record) (done bool, err error)) error {
	w := make(waiter, 8)
	defer d.enrol(w, runIDs)()
	if err := d.catchUp(ctx); err != nil {
		return err
	}
	timeout := time.After(time.Duration(min(timeoutMS, gate.LongestWait.Milliseconds())) * time.Millisecond)
	for news := (*audit.Record)(nil); ; {
		if done, err := look(news); done || err != nil {
			return err
		}
		select {
		case news = <-w:
		case <-timeout:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (b *board) enrol(w waiter, runIDs []string) (leave func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range runIDs {
		b.waiters[id] = append(b.waiters[id], w)
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, id := range runIDs {
			if b.waiters[id] = slices.DeleteFunc(b.waiters[id], func(other waiter) bool { return other == w }); len(b.waiters[id]) == 0 {
				delete(b.waiters, id)
			}
		}
	}
}

// catchUp returns once the board covers all that has been acknowledged.
func (d *Desk) catchUp(ctx context.Context) error {
	bounds, err := d.Log.Bounds(ctx)
	for err == nil {
		d.mu.Lock()
		through, advanced := d.through, d.advanced
		d.mu.Unlock()
		if through >= bounds.Head {
			break
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

// pickupWait is how long an agent has to show that it listens. One that is between two polls, or
// polls another server, needs a moment.
const pickupWait = 500 * time.Millisecond

// handOver writes an entry. If it is new, it reports whether an agent took it within a moment.
func (d *Desk) handOver(ctx context.Context, e Entry) (position int64, taken bool, err error) {
	id := e.ID.String()
	d.mu.Lock()
	pickup := d.pickups[id]
	if pickup == nil {
		pickup = make(chan struct{})
		d.pickups[id] = pickup
	}
	d.mu.Unlock()
	if position, err = d.Record(ctx, e); position == 0 && err == nil {
		time.AfterFunc(2*pickupWait, func() { d.pickedUp(id) }) // whoever wrote it may still be waiting
		return 0, false, nil
	}
	defer d.pickedUp(id)
	if err != nil {
		return 0, false, err
	}
	select {
	case <-pickup:
		taken = true
	case <-time.After(pickupWait):
	case <-ctx.Done():
	}
	return position, taken, nil
}

func (b *board) pickedUp(eventID string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if pickup := b.pickups[eventID]; pickup != nil {
		close(pickup)
		delete(b.pickups, eventID)
	}
}
