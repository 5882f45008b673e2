// Package usersql runs people's own SQL over the log, where it can do no harm.
//
// A query runs in a process of its own, with its own limits on memory, threads and time, so it
// shares neither memory nor locks with ingest. That process is the running program, started again:
// importing this package is enough to make any program able to be one.
package usersql

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/duck"
)

// Limits of a query.
const (
	DefaultTimeout = 30 * time.Second
	MaxTimeout     = 10 * time.Minute
	maxQueryBytes  = 1 << 20
	maxRowBytes    = 32 << 20
	maxResultBytes = 256 << 20
	// memoryLimit is DuckDB's. It does not count results, so the whole process has a limit too.
	memoryLimit     = "1GB"
	maxProcessBytes = 1536 << 20
	atOnce          = 2
)

// Request is a query.
type Request struct {
	SQL string `json:"sql"`
	// Limit is the most rows to return; zero means as many as fit in the largest result.
	Limit int `json:"limit,omitempty"`
	// TimeoutMS is DefaultTimeout when zero.
	TimeoutMS int64 `json:"timeout_ms,omitempty"`
}

// Column describes a column of a result.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Note is a line of an answer that is no row. A row is a JSON array.
type Note struct {
	Columns []Column `json:"columns,omitempty"`
	// Cut says why rows are missing.
	Cut string `json:"cut,omitempty"`

	// The fields below do not leave the server.

	// Loaded is set once the worker has its copies, and Feed if it wants the log's records first.
	Loaded bool   `json:"loaded,omitempty"`
	Feed   bool   `json:"feed,omitempty"`
	Done   bool   `json:"done,omitempty"`
	Failed string `json:"failed,omitempty"`
	// Invalid is set when the failure is the query's fault.
	Invalid bool `json:"invalid,omitempty"`
}

// Source is what a query reads.
type Source struct {
	Log    audit.Reader
	Bounds audit.Bounds
	Index  *duck.DB
	// StaleBefore is the time before which a silent run is stale.
	StaleBefore int64
	// Scratch is a private folder for copies, best on the file system of the log.
	Scratch string
}

// file is a database for the worker to read.
type file struct {
	Path string
	// Live is set if this process writes the file, so that the worker needs a copy.
	Live bool
}

// job is the first thing a worker reads.
type job struct {
	Request
	Log, Index  file
	Bounds      audit.Bounds
	StaleBefore int64
	Scratch     string
	Deadline    time.Time
}

var (
	running = make(chan struct{}, atOnce)
	copying = make(chan struct{}, 1)
)

func take(ctx context.Context, slots chan struct{}) (release func(), err error) {
	select {
	case slots <- struct{}{}:
		return sync.OnceFunc(func() { <-slots }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Run writes the answer to a query as whole lines: the columns, the rows, and why it was cut, if it was.
func Run(ctx context.Context, source Source, req Request, out io.Writer) error {
	switch {
	case len(req.SQL) > maxQueryBytes:
		return api.Invalid("the query is longer than %d bytes", maxQueryBytes)
	case req.Limit < 0:
		return api.Invalid("the limit is %d: use a positive number, or 0 for no limit", req.Limit)
	case req.TimeoutMS < 0 || req.TimeoutMS > MaxTimeout.Milliseconds():
		return api.Invalid("the timeout must be positive and at most %s", MaxTimeout)
	}
	timeout := cmp.Or(time.Duration(req.TimeoutMS)*time.Millisecond, DefaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	release, err := take(limited, running)
	if err == nil {
		context.AfterFunc(limited, release) // also if the caller has stopped reading
		err = run(limited, source, req, out)
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		return api.Invalid("the query was stopped at its deadline of %s; narrow it, or raise --timeout", timeout)
	}
	return err
}

// databaseOf returns the DuckDB database that holds a log, or nil.
func databaseOf(log audit.Reader) *duck.DB {
	if owned, ok := log.(*audit.Log); ok {
		log = owned.Provider
	}
	if store, ok := log.(interface{ DB() *duck.DB }); ok {
		return store.DB()
	}
	return nil
}

func fileOf(db *duck.DB) file {
	if db == nil {
		return file{}
	}
	return file{db.Path(), !db.ReadOnly()}
}

func run(ctx context.Context, source Source, req Request, out io.Writer) (err error) {
	j := job{Request: req, Log: fileOf(databaseOf(source.Log)), Index: fileOf(source.Index), Bounds: source.Bounds, StaleBefore: source.StaleBefore}
	j.Deadline, _ = ctx.Deadline()
	if j.Scratch, err = makeScratch(source.Scratch); err != nil {
		return err
	}
	defer os.RemoveAll(j.Scratch)
	if source.Index != nil && j.Index.Path == "" { // as it is while the disk is full
		j.Index = file{Path: filepath.Join(j.Scratch, "tables.duckdb")}
		if err := source.Index.SaveTo(ctx, j.Index.Path); err != nil {
			return fmt.Errorf("copy the derived tables for the query: %w", err)
		}
	}
	w, err := startWorker(ctx, j.Index.Live)
	if err != nil {
		return fmt.Errorf("start the query's process: %w", err)
	}
	defer w.end()
	note, err := w.load(ctx, j, databaseOf(source.Log), source.Index)
	if err == nil && note.Feed {
		err = w.feed(ctx, source)
	}
	if err != nil {
		return err
	}
	var pending []byte
	for {
		line, note, err := w.next()
		if err != nil {
			return err
		}
		if !note.Done {
			pending = append(pending, line...)
		}
		if note.Done || len(pending) >= 128<<10 {
			if _, err := out.Write(pending); err != nil || note.Done {
				return err
			}
			pending = pending[:0]
		}
	}
}

// worker is the process that runs a query.
type worker struct {
	cmd    *exec.Cmd
	in     *gob.Encoder
	out    *bufio.Reader
	stderr bytes.Buffer
	end    func()
}

func startWorker(ctx context.Context, besideIngest bool) (*worker, error) {
	program, err := os.Executable()
	if runtime.GOOS == "linux" {
		program, err = "/proc/self/exe", nil // the same program even after an upgrade has replaced its file
	}
	if err != nil {
		return nil, err
	}
	w := &worker{cmd: exec.CommandContext(ctx, program)}
	// None of this process's secrets are in its environment.
	w.cmd.Args, w.cmd.Env = []string{"swarmkit-sql"}, []string{workerVar + "=1", "GORACE=atexit_sleep_ms=0"}
	w.cmd.Stderr, w.cmd.SysProcAttr = &w.stderr, &syscall.SysProcAttr{Setpgid: true}
	in, inErr := w.cmd.StdinPipe()
	out, outErr := w.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := w.cmd.Start(); err != nil {
		return nil, err
	}
	if besideIngest {
		const niceness = 5
		_ = syscall.Setpriority(syscall.PRIO_PGRP, w.cmd.Process.Pid, niceness) // it fails only if this process is nicer already
	}
	w.in, w.out = gob.NewEncoder(in), bufio.NewReaderSize(out, 128<<10)
	w.end = sync.OnceFunc(func() {
		_ = w.cmd.Process.Kill() // it may have exited
		_ = w.cmd.Wait()         // it was killed
	})
	return w, nil
}

// next returns the worker's next line, and what it says if it is no row.
func (w *worker) next() (line []byte, note Note, err error) {
	if line, err = w.out.ReadBytes('\n'); err != nil {
		w.end()
		said, _, _ := strings.Cut(w.stderr.String(), "\n")
		if strings.HasPrefix(said, outOfMemory) {
			return nil, note, api.Invalid("%s", said)
		}
		return nil, note, fmt.Errorf("the query's process ended early (%s) %s", w.cmd.ProcessState, said)
	}
	if line[0] == '{' {
		err = json.Unmarshal(line, &note)
	}
	if note.Invalid {
		err = api.Invalid("%s", note.Failed)
	} else if note.Failed != "" {
		err = api.Errorf(http.StatusInternalServerError, "%s", note.Failed)
	}
	return line, note, err
}

// load gives the worker its job, and keeps the files still until it has copied them.
func (w *worker) load(ctx context.Context, j job, databases ...*duck.DB) (note Note, err error) {
	release, err := take(ctx, copying)
	if err != nil {
		return note, err
	}
	defer release()
	for _, db := range databases {
		if fileOf(db).Live {
			resume, failed := db.PutOffCheckpoints(ctx)
			if failed != nil {
				return note, failed
			}
			defer func() { err = errors.Join(err, resume()) }()
		}
	}
	_ = w.in.Encode(j) // if the worker has gone, next says why
	_, note, err = w.next()
	return note, err
}

// batch is records on their way to the worker. An empty one is the last.
type batch struct {
	Records   []audit.Record
	Envelopes []*audit.Envelope
}

// feed sends the worker the records of a log that is no DuckDB file.
func (w *worker) feed(ctx context.Context, source Source) error {
	gone := false
	var sent int64
	err := audit.Scan(ctx, source.Log, audit.Range{After: source.Bounds.Pruned, Through: source.Bounds.Head}, func(records []audit.Record) error {
		b := batch{Records: make([]audit.Record, len(records))}
		for i, r := range records {
			if r.First > sent { // envelopes are numbered by their first record, so each comes up once
				envelope := audit.Envelope{First: r.First, Last: r.Last, Key: r.Key, Received: r.Received, Resource: r.Resource, Text: r.Text}
				b.Envelopes, sent = append(b.Envelopes, &envelope), r.First
			}
			b.Records[i] = r
			b.Records[i].Envelope = &audit.Envelope{First: r.First}
		}
		err := w.in.Encode(b)
		gone = err != nil
		return err
	})
	if err != nil && !gone {
		return err
	}
	_ = w.in.Encode(batch{}) // if the worker has gone, next says why
	return nil
}
