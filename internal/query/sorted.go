package query

import (
	"context"
	"math"
	"slices"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/scope"
)

// line is an event whose JSON is in a spool. Its record has only what decides the order.
type line struct {
	audit.Record
	from, to int64
}

// sorter puts events in time order. It reads and encodes each once, in whatever order they
// arrived, and keeps about 100 bytes of each in memory.
type sorter struct {
	out   *sender
	text  spool
	lines []*line
	spare []line
	// runs has an envelope for each run, in place of the run's many.
	runs map[string]*audit.Envelope
	// skip is how many of the first events have been sent before.
	skip int
	// latest is a time after which no event is within the limit.
	latest int64
}

func newSorter(skip int, out *sender) *sorter {
	return &sorter{out: out, runs: map[string]*audit.Envelope{}, skip: max(skip, 0), latest: math.MaxInt64}
}

func (s *sorter) add(r *audit.Record) {
	if r.Time > s.latest {
		return
	}
	run := s.runs[r.RunID]
	if run == nil {
		run = r.Envelope
		s.runs[r.RunID] = run
	}
	if len(s.spare) == 0 {
		s.spare = make([]line, min(64+len(s.lines), audit.Page))
	}
	l := &s.spare[0]
	l.Record, l.from = audit.Record{Position: r.Position, Name: r.Name, Time: r.Time, Seq: r.Seq, Envelope: run}, s.text.size()
	s.text.tail = append(s.out.encoder.Append(s.text.tail, r), '\n')
	l.to, s.spare, s.lines = s.text.size(), s.spare[1:], append(s.lines, l)
	s.text.spill()
	// Each time their number has doubled, so that all these sorts together cost no more than one.
	if n := len(s.lines); s.out.left > 0 && n-s.skip >= s.out.left && n&(n-1) == 0 {
		s.sort()
		s.latest = s.lines[s.skip+s.out.left-1].Time
	}
}

func (s *sorter) sort() {
	slices.SortFunc(s.lines, func(a, b *line) int { return scope.CompareInRun(&a.Record, &b.Record) })
	// That is the order, except within an instant that several runs share.
	for rest := s.lines; len(s.runs) > 1 && len(rest) > 0; {
		n, shared := 1, false
		for ; n < len(rest) && rest[n].Time == rest[0].Time; n++ {
			shared = shared || rest[n].Envelope != rest[0].Envelope
		}
		if shared {
			scope.SortAcrossRuns(rest[:n], func(l **line) *audit.Record { return &(*l).Record })
		}
		rest = rest[n:]
	}
}

func (s *sorter) send() (err error) {
	s.sort()
	for out, rest := s.out, s.lines[min(s.skip, len(s.lines)):]; len(rest) > 0 && err == nil; {
		// Neighbours in time mostly arrived together, and then take one read.
		n := 1
		for n < len(rest) && n != out.left && rest[n].from == rest[n-1].to && rest[n].to-rest[0].from < sendBytes {
			n++
		}
		if out.buffer, err = s.text.appendTo(out.buffer, rest[0].from, rest[n-1].to); err == nil {
			rest, err = rest[n:], out.added(n)
		}
	}
	return err
}

func (s *Store) sendInTimeOrder(ctx context.Context, family []index.Run, through int64, skip int, out *sender) error {
	buffer, giveBack := borrow()
	defer giveBack()
	events := newSorter(skip, out)
	events.text.tail = buffer
	defer events.text.close()
	err := s.ReadRuns(ctx, family, audit.Range{Through: through}, func(r *audit.Record) {
		if out.wanted(r) {
			events.add(r)
		}
	})
	if err != nil {
		return err
	}
	return events.send()
}
