package query

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/duck"
)

var events = api.DefineStream(&Routes, "records", api.Read, (*Store).streamEvents)

// EventsRequest chooses events: those of a run and its descendants in time order, or those of
// the whole log in order of arrival.
type EventsRequest struct {
	Run string `json:"run,omitempty"`
	Filter
	// Limit is the most events to send; zero means all.
	Limit int `json:"limit,omitempty"`
	// Follow goes on with new events, until the run has ended.
	Follow bool   `json:"follow,omitempty"`
	From   Cursor `json:"cursor,omitzero"`
}

// Cursor says how far a stream has got, so that another server can go on from there.
type Cursor struct {
	// Through is the head when a run's stream began, and Skip how many of its events up to
	// there have been sent.
	Through int64 `json:"through,omitempty"`
	Skip    int   `json:"skip,omitempty"`
	// After is the position up to which all is sent, once events go in order of arrival.
	After int64 `json:"after,omitempty"`
	// Done is set when following can bring nothing more.
	Done bool `json:"done,omitempty"`
}

const cursorPrefix = `{"cursor":`

// sendBytes is how much a stream gathers for one write.
const sendBytes = 128 << 10

// buffers hold a write's worth of lines. A lookup is short enough for growing one to count.
var buffers = sync.Pool{New: func() any { return new(make([]byte, 0, 2*sendBytes)) }}

// borrow returns an empty buffer, and how to give it back.
func borrow() (buffer []byte, giveBack func()) {
	b := buffers.Get().(*[]byte)
	return *b, func() { buffers.Put(b) }
}

var errLimit = errors.New("the limit is reached")

// sender writes the events that a request wants.
type sender struct {
	lines  io.Writer
	wanted matcher
	// left counts down to the limit, and is negative without one.
	left    int
	encoder audit.Encoder
	buffer  []byte
}

func (s *sender) add(r *audit.Record) error {
	if !s.wanted(r) {
		return nil
	}
	s.buffer = append(s.encoder.Append(s.buffer, r), '\n')
	return s.added(1)
}

// added counts events that have been put in the buffer.
func (s *sender) added(events int) error {
	if s.left -= events; s.left == 0 {
		return errLimit
	}
	if len(s.buffer) >= sendBytes {
		return s.flush()
	}
	return nil
}

func (s *sender) flush() error {
	_, err := s.lines.Write(s.buffer)
	s.buffer = s.buffer[:0]
	return err
}

// reach sends what is buffered, and the cursor after it.
func (s *sender) reach(cursor Cursor) error {
	s.mark(cursor)
	return s.flush()
}

func (s *sender) mark(cursor Cursor) {
	text, _ := json.Marshal(cursor) // plain numbers
	s.buffer = fmt.Appendf(s.buffer, "%s%s}\n", cursorPrefix, text)
}

func (s *Store) streamEvents(ctx context.Context, req EventsRequest, lines *api.Lines) (err error) {
	if req.Limit < 0 {
		return api.Invalid("the limit is %d: use a positive number, or 0 for no limit", req.Limit)
	}
	buffer, giveBack := borrow()
	defer giveBack()
	out := &sender{lines: lines, left: req.Limit, buffer: buffer}
	if out.wanted, err = req.compile(); err != nil {
		return err
	}
	if req.Run != "" {
		err = s.streamRun(ctx, req, out)
	} else {
		err = s.streamLog(ctx, req, out)
	}
	if errors.Is(err, errLimit) {
		return out.reach(Cursor{Done: true})
	}
	return err
}

func (s *Store) streamLog(ctx context.Context, req EventsRequest, out *sender) error {
	bounds, err := s.Log.Bounds(ctx)
	if err != nil {
		return err
	}
	after := max(req.From.After, bounds.Pruned)
	if !req.Since.IsZero() && req.From.After == 0 {
		if after, err = s.firstSince(ctx, req.Since.UnixNano()); err != nil {
			return err
		}
	}
	return s.tail(ctx, after, req.Follow, func(r audit.Range) (bool, error) {
		err := audit.Scan(ctx, s.Log, r, func(records []audit.Record) error {
			for i := range records {
				if err := out.add(&records[i]); err != nil {
					return err
				}
			}
			return out.reach(Cursor{After: records[len(records)-1].Position})
		})
		return false, err
	})
}

// firstSince returns a position before which no event is as late as a time.
func (s *Store) firstSince(ctx context.Context, since int64) (after int64, err error) {
	bounds, err := s.Current(ctx)
	if err != nil {
		return 0, err
	}
	err = s.Index.DB.Query(ctx, func(r *duck.Row) { after = r.Int() },
		"SELECT least(min(first_position) - 1, $2) FROM run_rows WHERE last_event_ns >= $1 OR last_heard_ns >= $1", since, bounds.Head)
	return after, err
}

// tail calls each with the range from a position to the head, and when following, with what the
// log adds, until each reports that it is done.
func (s *Store) tail(ctx context.Context, after int64, follow bool, each func(audit.Range) (done bool, err error)) error {
	for {
		bounds, err := s.Log.Bounds(ctx)
		if err != nil {
			return err
		}
		if done, err := each(audit.Range{After: after, Through: bounds.Head}); done || err != nil || !follow || s.Live == nil {
			return err
		}
		after = max(after, bounds.Head)
		select {
		case <-s.Live.Grown(after):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// ReadEvents gives each event's JSON to each, with whether more have arrived already. It goes on
// where it was when one server takes over from another. When following a store that has no
// owner, it calls idle, which should return once one may have come.
func ReadEvents(ctx context.Context, client *api.Client, req EventsRequest, idle func(), each func(line []byte, more bool) error) error {
	for {
		err := client.Retry(ctx, func() (progressed bool, err error) {
			if req.From.Done {
				return false, nil
			}
			err = events.Read(ctx, client, req, func(line []byte, more bool) error {
				if progressed = true; bytes.HasPrefix(line, []byte(cursorPrefix)) {
					req.From = Cursor{}
					return errors.Join(json.Unmarshal(line[len(cursorPrefix):len(line)-1], &req.From), each(nil, false))
				}
				if req.From.Through > 0 {
					req.From.Skip++
				} else {
					req.From.After = max(req.From.After, gjson.GetBytes(line, "position").Int())
				}
				if req.Limit > 0 {
					req.Limit--
					req.From.Done = req.Limit == 0
				}
				return each(line, more)
			})
			return progressed, err
		})
		if err != nil || !req.Follow || req.From.Done {
			return err
		}
		idle()
	}
}
