// Package audittest is the contract that every [audit.Provider] must pass.
package audittest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/event"
)

// Opener opens one store. The suite closes what it returned before it calls it again.
type Opener func() (audit.Provider, error)

// Run checks a provider. newStore is called for each case and must lead to an empty store.
func Run(t *testing.T, newStore func(t *testing.T) Opener) {
	for name, check := range map[string]func(*testing.T, *store){
		"records come back as they went in":      roundTrip,
		"a copy is stored once":                  copies,
		"concurrent appends leave no gap":        concurrent,
		"a run is found among others":            readRuns,
		"the tree is RFC 6962's":                 tree,
		"a failed append may have been stored":   lostReply,
		"a pruned log can be read and continued": prune,
		"state is kept by key":                   state,
	} {
		t.Run(name, func(t *testing.T) {
			s := &store{t: t, open: newStore(t)}
			s.reopen()
			defer func() { require.NoError(t, s.Close()) }()
			check(t, s)
		})
	}
	t.Run("a restored log starts after its pruned prefix", func(t *testing.T) {
		open := newStore(t)
		want, log := RestorePruned(t, open), OpenLog(t, open)
		require.Equal(t, audit.Bounds{Pruned: 300, Head: 320}, log.Known())
		require.Equal(t, want, log.Tree())
		require.Equal(t, 1, Add(t, log, Events("b", 19, 21)))
	})
}

type store struct {
	*audit.Log
	t    *testing.T
	open Opener
}

func (s *store) reopen() {
	if s.Log != nil {
		require.NoError(s.t, s.Close())
	}
	provider, err := s.open()
	require.NoError(s.t, err)
	s.Log, err = audit.Open(s.t.Context(), provider)
	require.NoError(s.t, err)
}

func (s *store) add(records []audit.Record) int {
	return Add(s.t, s.Log, records)
}

// all reads from the provider, past the log's memory.
func (s *store) all() (all []audit.Record) {
	require.NoError(s.t, audit.Scan(s.t.Context(), s.Provider, audit.Range{Through: s.Head()}, func(records []audit.Record) error {
		all = append(all, records...)
		return nil
	}))
	return all
}

// Events returns the events of a run with the sequence numbers from ≤ seq < to.
func Events(run string, from, to int) []audit.Record {
	envelope := &audit.Envelope{Kind: audit.KindEvent, Origin: audit.OriginTelemetry, RunID: run, AgentID: "agent"}
	var records []audit.Record
	for seq := from; seq < to; seq++ {
		records = append(records, audit.Record{
			ID: event.HashID(fmt.Append(nil, seq)), Name: "step", Time: int64(seq) * 1e6, Seq: int64(seq),
			Payload: fmt.Sprintf(`{"n":%d}`, seq), Envelope: envelope,
		})
	}
	return records
}

func roundTrip(t *testing.T, s *store) {
	records := Events("run \x00 ü'\"", 0, 4)
	*records[0].Envelope = audit.Envelope{
		RunID: records[0].RunID, AgentID: "агент", RequestID: "q", TraceID: "t", SessionID: "s", ParentAgentID: "p",
		RunKind: "k", ExecutionMode: "m", Phase: "f", ScopeID: "tool:\x1b[2J", ParentRunID: "r",
		Kind: audit.KindSpan, Origin: audit.OriginImport, Level: event.Detailed,
		OTelTrace: [16]byte{0xff, 1}, Span: [8]byte{2}, ParentSpan: [8]byte{7: 3}, Resource: `{"service.name":"shop"}`,
	}
	records[0].Seq, records[0].Time, records[0].Name = event.NoSeq, math.MaxInt64, "nul \x00 name"
	records[1].ID, records[1].Time = [16]byte{0xff, 15: 0xff}, -1
	records[2].Payload = `{"big":"` + strings.Repeat("ж", 1<<20) + `","n":123456789012345678901234567890, "nul":"\u0000"}`
	require.Equal(t, 4, s.add(records))
	s.reopen()
	require.Equal(t, records, s.all())
}

func copies(t *testing.T, s *store) {
	require.Equal(t, 200, s.add(append(Events("a", 0, 200), Events("a", 100, 200)...)))
	require.Equal(t, 5, s.add(Events("b", 0, 5)), "ids are scoped to their run")
	s.reopen()
	again := Events("a", 190, 210)
	require.Equal(t, 10, s.add(again))
	require.Zero(t, again[9].Position)
	require.EqualValues(t, 206, again[10].Position)
	require.Len(t, s.all(), 215)
}

func concurrent(t *testing.T, s *store) {
	var senders sync.WaitGroup
	errs := make([]error, 8)
	for sender := range errs {
		senders.Go(func() {
			for batch := range 5 {
				_, err := s.Append(t.Context(), Events(fmt.Sprint("run", sender%4), batch*10, batch*10+10))
				errs[sender] = errors.Join(errs[sender], err)
			}
		})
	}
	senders.Wait()
	require.NoError(t, errors.Join(errs...))
	all := s.all()
	require.Len(t, all, 200)
	for i, r := range all {
		require.EqualValues(t, i+1, r.Position)
		require.GreaterOrEqual(t, r.Received, all[max(i-1, 0)].Received)
	}
}

func readRuns(t *testing.T, s *store) {
	random := rand.New(rand.NewPCG(1, 2))
	next := 0
	for _, size := range []int{1, 300, audit.Page + 50, 7} {
		runs := [][]audit.Record{Events("a", next, next+size), Events("b", next, next+size/9), Events("c", next, next+2)}
		var mixed []audit.Record
		for len(runs[0])+len(runs[1])+len(runs[2]) > 0 {
			if run := &runs[random.IntN(3)]; len(*run) > 0 {
				mixed, *run = append(mixed, (*run)[0]), (*run)[1:]
			}
		}
		s.add(mixed)
		next += size
	}
	// More than a page of envelopes, all of which overlap.
	var firsts, seconds []audit.Record
	for i := range audit.Page + 10 {
		pair := Events("c", 1e6+2*i, 1e6+2*i+2)
		firsts, seconds = append(firsts, pair[0]), append(seconds, pair[1])
	}
	s.add(append(firsts, seconds...))
	all := s.all()
	for _, runs := range []string{"a", "c", "bc", "z"} {
		for _, r := range []audit.Range{{Through: math.MaxInt64}, {After: 200, Through: 9000}} {
			var keys []audit.RunKey
			for _, run := range runs {
				keys = append(keys, audit.KeyOf(string(run)))
			}
			var want, got []int64
			for _, record := range all {
				if strings.Contains(runs, record.RunID) && record.Position > r.After && record.Position <= r.Through {
					want = append(want, record.Position)
				}
			}
			require.NoError(t, s.ReadRuns(t.Context(), keys, r, func(records []audit.Record) error {
				for _, record := range records {
					got = append(got, record.Position)
				}
				return nil
			}))
			require.Equal(t, want, got, "runs %s in %v", runs, r)
		}
	}
}

// referenceTree hashes records with tlog alone.
func referenceTree(t *testing.T, records []audit.Record) tlog.Tree {
	var hashes []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (found []tlog.Hash, _ error) {
		for _, index := range indexes {
			found = append(found, hashes[index])
		}
		return found, nil
	})
	var hasher audit.Hasher
	for i := range records {
		envelope, payload := hasher.EnvelopeDigest(records[i].Envelope), hasher.PayloadDigest(&records[i])
		more, err := tlog.StoredHashes(int64(i), audit.AppendLeaf(nil, &records[i], &envelope, &payload), reader)
		require.NoError(t, err)
		hashes = append(hashes, more...)
	}
	root, err := tlog.TreeHash(int64(len(records)), reader)
	require.NoError(t, err)
	return tlog.Tree{N: int64(len(records)), Hash: root}
}

func tree(t *testing.T, s *store) {
	next := 0
	for _, size := range []int{0, 255, 1, 777} {
		s.add(Events("a", next, next+size))
		next += size
		require.Equal(t, referenceTree(t, s.all()), s.Tree())
		s.reopen()
	}
	require.Equal(t, referenceTree(t, s.all()), s.Tree())
}

// faults make appends fail, before or after storing them.
type faults struct{ store, fail bool }

func (f *faults) reply(err error) error {
	if f.fail {
		return errors.New("no reply")
	}
	return err
}

type flaky struct {
	audit.Provider
	*faults
}

func (f *flaky) Append(ctx context.Context, c audit.Commit) (err error) {
	if f.store {
		err = f.Provider.Append(ctx, c)
	}
	return f.reply(err)
}

type flakyShared struct {
	audit.Shared
	*faults
}

func (f flakyShared) AppendInTurn(ctx context.Context, next func(audit.Bounds) (audit.Commit, error)) error {
	return f.reply(f.Shared.AppendInTurn(ctx, func(bounds audit.Bounds) (audit.Commit, error) {
		c, err := next(bounds)
		if !f.store {
			c = audit.Commit{}
		}
		return c, err
	}))
}

func lostReply(t *testing.T, s *store) {
	f, open := &flaky{faults: &faults{fail: true}}, s.open
	s.open = func() (_ audit.Provider, err error) {
		f.Provider, err = open()
		if shared, ok := f.Provider.(audit.Shared); ok {
			return flakyShared{shared, f.faults}, err
		}
		return f, err
	}
	s.reopen()
	for _, f.store = range []bool{false, true} {
		_, err := s.Append(t.Context(), Events("a", 0, 300))
		require.Error(t, err)
	}
	f.fail = false
	require.Equal(t, 10, s.add(Events("a", 0, 310)))
	require.Len(t, s.all(), 310)
	require.Equal(t, referenceTree(t, s.all()), s.Tree())
}

func prune(t *testing.T, s *store) {
	s.add(Events("a", 0, 300))
	s.add(Events("b", 0, 20))
	before := s.all()
	err := s.PruneThrough(t.Context(), 300)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	require.NoError(t, err)
	s.reopen()
	bounds, err := s.Provider.Bounds(t.Context())
	require.NoError(t, err)
	require.Equal(t, audit.Bounds{Pruned: 300, Head: 320}, bounds)
	require.Equal(t, before[300:], s.all())
	s.add(Events("b", 20, 400))
	require.Equal(t, referenceTree(t, append(before[:300:300], s.all()...)), s.Tree())
}

func state(t *testing.T, s *store) {
	id := s.ID()
	for _, set := range [][2]string{{"x/a", "1"}, {"x/a", "\x00\xff"}, {"x/b", "2"}, {"x/c", "3"}, {"x%", "4"}} {
		require.NoError(t, s.SetState(t.Context(), set[0], []byte(set[1])))
	}
	require.NoError(t, s.SetState(t.Context(), "x/c", nil))
	s.reopen()
	got, err := s.State(t.Context(), "x/")
	require.NoError(t, err)
	require.Equal(t, map[string][]byte{"x/a": {0, 0xff}, "x/b": []byte("2")}, got)
	require.Equal(t, id, s.ID())
}
