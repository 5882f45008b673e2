package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/duckdb"
	"github.com/swarmkit/swarmkit/audit/memory"
	"github.com/swarmkit/swarmkit/bench/workload"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/intake"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
)

const floorName = "The floor"

// floor is what swarmkit would do if its own code took no time: sockets, SHA-256 and DuckDB, on
// rows that were made beforehand. It decodes, redacts, de-duplicates and derives nothing.
type floor struct {
	store *duckdb.Store
	// commits has the rows of each request.
	commits []audit.Commit
}

func (b *bench) measureFloor(load *workload.Load) (f figures) {
	defer b.cleanUp()
	commits, dir, events := commitsOf(load), b.newDir(), float64(load.Events)
	config := duckdb.Config{Path: filepath.Join(dir, duckdb.FileName)}
	fl := floor{must(duckdb.Open(context.Background(), config, false)), commits}
	f.rate = events / timed(func() { fl.ingest(load) }).Seconds()
	check(expect("events", int(must(fl.store.Bounds(context.Background())).Head), load.Events))
	f.lookUpMillis = fl.lookUpMillis(load)
	check(fl.store.Close())
	f.diskBytes = float64(diskBytes(dir)) / events
	f.verifyRate = events / timed(func() {
		fl.store = must(duckdb.Open(context.Background(), config, true))
		check(fl.readAndHash(load.Events), fl.store.Close())
	}).Seconds()
	return f
}

// recorder is a provider that only notes its commits.
type recorder struct {
	audit.Provider
	commits []audit.Commit
}

func (r *recorder) Append(_ context.Context, c audit.Commit) error {
	r.commits = append(r.commits, c)
	return nil
}

func commitsOf(load *workload.Load) []audit.Commit {
	signal := map[workload.Form]intake.Signal{workload.Logs: intake.LogsSignal, workload.SpanEvents: intake.TracesSignal}[load.Form]
	in, noted := intake.New(must(redact.New(redact.Config{Level: event.Detailed}))), &recorder{Provider: memory.New()}
	log := must(audit.Open(context.Background(), noted))
	for _, request := range load.Requests {
		records, _ := in.Plain(signal, request, audit.OriginTelemetry) // the count below covers it
		must(log.Append(context.Background(), records))
	}
	check(expect("events", int(log.Head()), load.Events), log.Close())
	return noted.commits
}

// ingest answers each request once a request's rows are hashed and committed.
func (fl floor) ingest(load *workload.Load) {
	waiting := make(chan chan error, senders)
	defer close(waiting)
	go fl.commitInGroups(waiting)
	var arrived atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, err := io.Copy(io.Discard, r.Body)
		if err == nil {
			var hasher audit.Hasher
			var tree audit.Frontier
			for _, record := range fl.commits[arrived.Add(1)-1].Records {
				tree.Add(hasher.LeafHash(&record), nil)
			}
			done := make(chan error)
			waiting <- done
			err = <-done
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}))
	defer server.Close()
	check(send(httpDoor(server.URL, load.Form), load.Requests))
}

func (fl floor) commitInGroups(waiting chan chan error) {
	var all audit.Commit
	for first := range waiting {
		group := []chan error{first}
		for len(waiting) > 0 {
			group = append(group, <-waiting)
		}
		all = audit.Commit{Records: all.Records[:0], Envelopes: all.Envelopes[:0]}
		for _, c := range fl.commits[:len(group)] {
			all.Records, all.Envelopes, all.Subtrees = append(all.Records, c.Records...), append(all.Envelopes, c.Envelopes...), append(all.Subtrees, c.Subtrees...)
		}
		fl.commits = fl.commits[len(group):]
		err := fl.store.Append(context.Background(), all)
		for _, done := range group {
			done <- err
		}
	}
}

// lookUpMillis times a server that knows where each trace lies, and sends its payloads.
func (fl floor) lookUpMillis(load *workload.Load) float64 {
	places := map[string]audit.Range{}
	for _, c := range fl.commits {
		for _, e := range c.Envelopes {
			trace := hex.EncodeToString(e.OTelTrace[:])
			at, known := places[trace]
			if !known {
				at.After = e.First - 1
			}
			places[trace] = audit.Range{After: at.After, Through: max(at.Through, e.Last)}
		}
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		records, _ := fl.store.Read(r.Context(), places[r.URL.RawQuery]) // the caller counts the events, and so sees any error
		var payloads []byte
		for i := range records {
			payloads = append(payloads, records[i].Payload...)
		}
		_, _ = w.Write(payloads)
	}))
	defer api.Close()
	return lookUpMillis(&server{lookUp: func(t workload.Trace) ([]byte, error) { return get(api.URL + "?" + t.ID) }}, load)
}

// readAndHash computes as many hashes as `verify` must, on every core, straight from DuckDB's memory.
func (fl floor) readAndHash(events int) error {
	const page = 4 * audit.Page
	var pages errgroup.Group
	pages.SetLimit(runtime.NumCPU())
	var hashed atomic.Int64
	for after := 0; after < events; after += page {
		pages.Go(func() error {
			err := fl.store.DB().Query(context.Background(), func(row *duck.Row) {
				text := row.View()
				sha256.Sum256(unsafe.Slice(unsafe.StringData(text), len(text)))
			}, fmt.Sprintf("SELECT envelope, * EXCLUDE (envelope) FROM envelopes WHERE first_position > %d AND first_position <= %d", after, after+page))
			if err != nil {
				return err
			}
			var hasher audit.Hasher
			var tree audit.Frontier
			record := audit.Record{Envelope: &audit.Envelope{}}
			defer func() { hashed.Add(tree.Size) }()
			return fl.store.DB().Query(context.Background(), func(row *duck.Row) {
				record.Name, record.Payload = row.View(), row.View()
				tree.Add(hasher.LeafHash(&record), nil)
			}, fmt.Sprintf("SELECT name, payload, * EXCLUDE (name, payload) FROM records WHERE position > %d AND position <= %d", after, after+page))
		})
	}
	if err := pages.Wait(); err != nil {
		return err
	}
	return expect("events", int(hashed.Load()), events)
}
