package index

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/runtime/price"
)

// Check compares an index's rows, as they were at one moment, with those that the log gives. It
// keeps a few sums for each run and no rows, so the index can be closed or go on changing.
type Check struct {
	// Bounds are the positions that the rows claim to cover.
	audit.Bounds

	// seed is random, so nobody can choose a change that keeps a sum.
	seed      maphash.Seed
	stored    map[audit.RunKey]*storedRun
	derived   map[audit.RunKey]*derivedRun
	traces    map[int64][]audit.RunKey
	assembler scope.Assembler[struct{}]
	// pending counts the records since the last mapping, and remapped the earlier ones that it took again.
	pending, remapped int
}

// sums add up the hashes of a run's rows, in the order of checkedTables.
type sums [len(checkedTables)]uint64

var checkedTables = [...]string{Runs.Name, Calls.Name, Tools.Name, Reviews.Name, Signals.Name}

type storedRun struct {
	id string
	sums
}

type derivedRun struct {
	scope.Location
	sums
	// These are what linking a conversation reads and changes.
	turn    turn
	reviews []Review
}

// turn is the part of a run's row that resume.sql knows.
type turn struct {
	Key       audit.RunKey `db:"run_key"`
	ID        string       `db:"run_id"`
	AgentID   string       `db:"agent_id"`
	Root      bool         `db:"root"`
	StartedAt int64        `db:"started_ns"`
	WaitingOn string       `db:"waiting_on"`
	Resumption
}

var turnTable = duck.NewTable[turn](Runs.Name)

// split returns a run's turn, and the hash of the rest of its row.
func (c *Check) split(r Run) (turn, uint64) {
	t := turn{r.Key, r.ID, r.AgentID, r.Root, r.StartedAt, r.WaitingOn, r.Resumption}
	r.WaitingOn, r.Resumption = "", Resumption{}
	return t, maphash.Comparable(c.seed, r)
}

// NewCheck reads the rows. It returns [ErrBehind] if they are of another log, prices or format, in
// which case no query reads them.
func (x *Index) NewCheck(ctx context.Context, log audit.Reader, prices *price.Table) (*Check, error) {
	if _, ok, err := x.progress(ctx, log, prices); err != nil || !ok {
		return nil, cmp.Or(err, ErrBehind)
	}
	c := &Check{
		seed: maphash.MakeSeed(), stored: map[audit.RunKey]*storedRun{},
		derived: map[audit.RunKey]*derivedRun{}, traces: map[int64][]audit.RunKey{},
	}
	c.assembler = scope.Assembler[struct{}]{Log: log, Directory: c, Prices: prices}
	add := func(table int, key audit.RunKey, id string, hash uint64) {
		if c.stored[key] == nil {
			c.stored[key] = &storedRun{id: id}
		}
		c.stored[key].sums[table] += hash
	}
	err := x.DB.Transaction(ctx, func(conn *duck.Conn) error {
		return errors.Join(
			progressTable.Each(conn, func(at *progress) { c.Bounds = audit.Bounds{Pruned: at.Pruned, Head: at.Through} }),
			Runs.Each(conn, func(r *Run) {
				t, rest := c.split(*r)
				add(0, r.Key, r.ID, rest+maphash.Comparable(c.seed, t))
			}),
			Calls.Each(conn, func(r *Call) { add(1, r.Key, "", maphash.Comparable(c.seed, *r)) }),
			Tools.Each(conn, func(r *Tool) { add(2, r.Key, "", maphash.Comparable(c.seed, *r)) }),
			Reviews.Each(conn, func(r *Review) { add(3, r.Key, r.RunID, maphash.Comparable(c.seed, *r)) }),
			Signals.Each(conn, func(r *Signal) { add(4, r.Key, "", maphash.Comparable(c.seed, *r)) }),
		)
	})
	c.assembler.StartAfter(c.Pruned)
	return c, err
}

// Add takes the log's next records. It ignores those that the rows do not cover.
func (c *Check) Add(ctx context.Context, records []audit.Record) error {
	for len(records) > 0 && records[len(records)-1].Position > c.Head {
		records = records[:len(records)-1]
	}
	c.assembler.Add(records)
	// A trace that is still growing is mapped anew each time, so the times are spaced by its size.
	if c.pending += len(records); c.pending < max(audit.Page, 4*c.remapped) {
		return nil
	}
	return c.derive(ctx)
}

func (c *Check) derive(ctx context.Context) error {
	entries, err := c.assembler.Assemble(ctx)
	if err != nil {
		return err
	}
	c.remapped = -c.pending
	for _, entry := range entries {
		for _, r := range entry.Runs {
			c.remapped += len(r.Steps)
			rows := RowsOf(r)
			// These outlive the trace, and as parts of its envelopes' text would keep all of that.
			rows.Run.ID, rows.Run.AgentID = strings.Clone(r.ID), strings.Clone(r.AgentID)
			d := &derivedRun{RunID: rows.Run.ID, First: r.FirstPosition, Last: r.LastPosition, Trace: r.Trace, reviews: rows.Reviews}
			d.turn, d.sums[0] = c.split(rows.Run)
			d.sums[1], d.sums[2], d.sums[4] = sum(c.seed, rows.Calls), sum(c.seed, rows.Tools), sum(c.seed, rows.Signals)
			if before := c.derived[r.Key]; before == nil || before.Trace != d.Trace {
				c.traces[rows.Run.TraceKey] = append(c.traces[rows.Run.TraceKey], r.Key)
			}
			c.derived[r.Key] = d
		}
	}
	c.pending = 0
	c.assembler.Evict()
	return nil
}

func sum[T comparable](seed maphash.Seed, rows []T) (total uint64) {
	for i := range rows {
		total += maphash.Comparable(seed, rows[i])
	}
	return total
}

// Locate implements [scope.Directory].
func (c *Check) Locate(_ context.Context, runs []audit.RunKey, traces [][16]byte) (locations []scope.Location, _ error) {
	for _, key := range runs {
		if d := c.derived[key]; d != nil {
			locations = append(locations, d.Location)
		}
	}
	for _, id := range traces {
		for _, key := range c.traces[TraceKey(id)] {
			if d := c.derived[key]; d.Trace == id {
				locations = append(locations, d.Location)
			}
		}
	}
	return locations, nil
}

// link does to the derived rows what a flush does to those of a conversation that has had a pause.
func (c *Check) link(ctx context.Context) error {
	paused := map[int64]bool{}
	for _, d := range c.derived {
		if d.turn.PausedOn != "" {
			paused[d.turn.Conversation] = true
		}
	}
	if len(paused) == 0 {
		return nil
	}
	var turns []turn
	var reviews []Review
	for _, d := range c.derived {
		if paused[d.turn.Conversation] {
			turns, reviews, d.reviews = append(turns, d.turn), append(reviews, d.reviews...), nil
		}
	}
	scratch, err := duck.Open("", duck.Options{})
	if err != nil {
		return err
	}
	defer scratch.Close()
	return scratch.With(ctx, func(conn *duck.Conn) error {
		return errors.Join(
			conn.Exec(turnTable.Definition()+Reviews.Definition()), turnTable.Append(conn, turns), Reviews.Append(conn, reviews),
			relinkAll(conn),
			turnTable.Each(conn, func(t *turn) { c.derived[t.Key].turn = *t }),
			Reviews.Each(conn, func(r *Review) { c.derived[r.Key].reviews = append(c.derived[r.Key].reviews, *r) }),
		)
	})
}

// relinkAll links every conversation that has a pause, or a link to one.
func relinkAll(conn *duck.Conn) error {
	return conn.Exec(strings.Replace(resumeSQL, "$conversations", "(SELECT conversation_key FROM run_rows WHERE paused_on IS NOT NULL OR resumes IS NOT NULL)", 1))
}

// Difference is a run whose rows in some tables are not those that its records give.
type Difference struct {
	RunID  string
	Tables []string
}

// Differences ends the check, once it has had every record.
func (c *Check) Differences(ctx context.Context) (differences []Difference, err error) {
	if err := c.derive(ctx); err != nil {
		return nil, err
	}
	if err := c.link(ctx); err != nil {
		return nil, err
	}
	compare := func(id string, stored, derived sums) {
		if stored != derived {
			difference := Difference{RunID: id}
			for i, table := range checkedTables {
				if stored[i] != derived[i] {
					difference.Tables = append(difference.Tables, table)
				}
			}
			differences = append(differences, difference)
		}
	}
	for key, d := range c.derived {
		d.sums[0], d.sums[3] = d.sums[0]+maphash.Comparable(c.seed, d.turn), sum(c.seed, d.reviews)
		compare(d.RunID, cmp.Or(c.stored[key], &storedRun{}).sums, d.sums)
		delete(c.stored, key)
	}
	for key, s := range c.stored {
		compare(cmp.Or(s.id, fmt.Sprint("with the key ", key)), s.sums, sums{})
	}
	slices.SortFunc(differences, func(a, b Difference) int { return cmp.Compare(a.RunID, b.RunID) })
	return differences, nil
}
