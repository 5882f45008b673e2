package usersql

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/duckdb"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/index"
)

const (
	workerVar   = "SWARMKIT_SQL_WORKER"
	outOfMemory = "the query needs too much memory"
)

//go:embed views.sql
var views string

// A worker never reaches main, which may be that of anyone's collector.
func init() {
	if os.Getenv(workerVar) == "" {
		return
	}
	out := bufio.NewWriterSize(os.Stdout, 128<<10)
	if err := work(gob.NewDecoder(os.Stdin), out); err != nil {
		_, invalid := errors.AsType[refusal](err)
		tell(out, Note{Failed: err.Error(), Invalid: invalid})
	}
	os.Exit(0)
}

// refusal is an error that is the query's fault.
type refusal struct{ error }

func tell(out *bufio.Writer, note Note) {
	_ = json.NewEncoder(out).Encode(note) // only a parent that has gone can fail these
	_ = out.Flush()
}

// watch ends the process when it takes too much memory, or outlives its parent or its deadline.
func watch(j *job) {
	self, parent := &process.Process{Pid: int32(os.Getpid())}, os.Getppid()
	for range time.Tick(10 * time.Millisecond) {
		if memory, err := self.MemoryInfo(); err == nil && memory.RSS > maxProcessBytes {
			fmt.Fprintf(os.Stderr, "%s (over %d MiB); narrow it, or lower --limit\n", outOfMemory, maxProcessBytes>>20)
			os.Exit(1)
		}
		if os.Getppid() != parent || time.Since(j.Deadline) > time.Second {
			_ = os.RemoveAll(j.Scratch) // the next query tries again
			os.Exit(1)
		}
	}
}

func work(in *gob.Decoder, out *bufio.Writer) error {
	var j job
	if err := in.Decode(&j); err != nil {
		return err
	}
	go watch(&j)
	threads := runtime.GOMAXPROCS(0)
	if j.Index.Live {
		threads = max(threads/2, 1)
	}
	const mostSpill = 4 << 30
	db, err := duck.Open("", duck.Options{Settings: map[string]string{
		"memory_limit": memoryLimit, "threads": strconv.Itoa(threads), "checkpoint_threshold": "1TB",
		"temp_directory": filepath.Join(j.Scratch, "spill"), "max_temp_directory_size": fmt.Sprintf("%dB", min(freeBytes(j.Scratch)/4, mostSpill)),
	}})
	if err != nil {
		return err
	}
	return db.With(context.Background(), func(c *duck.Conn) error {
		needs, err := inspect(c, j.SQL)
		if err != nil {
			return err
		}
		if err := attachAll(c, &j, needs); err != nil {
			return err
		}
		feed := needs.log && j.Log.Path == ""
		if tell(out, Note{Loaded: true, Feed: feed}); feed {
			if err := receive(c, in, threads); err != nil {
				return fmt.Errorf("copy the log for the query: %w", err)
			}
		}
		err = c.Exec(fmt.Sprintf(`SET TimeZone = 'UTC'; CREATE MACRO stale_before() AS %d; %s
			SET enable_external_access = false; SET lock_configuration = true; BEGIN TRANSACTION READ ONLY`, j.StaleBefore, views))
		if err != nil {
			return err
		}
		return answer(c, j.Request, out)
	})
}

// attachAll makes the catalogs that the views rest on. One that the query does not need is empty.
func attachAll(c *duck.Conn, j *job, needs needs) error {
	tables := index.Runs.Definition() + index.Calls.Definition() + index.Tools.Definition() + index.Reviews.Definition()
	for _, catalog := range []struct {
		name, schema string
		file         file
		needed       bool
	}{{"swarmkit_index", tables, j.Index, needs.index}, {"swarmkit_log", duckdb.Schema(), j.Log, needs.log}} {
		var err error
		switch {
		case !catalog.needed || catalog.file.Path == "":
			err = c.Exec(fmt.Sprintf("ATTACH ':memory:' AS %[1]s; USE %[1]s; %[2]s; USE memory", catalog.name, catalog.schema))
		case catalog.file.Live:
			err = attachCopy(c, catalog.name, catalog.file.Path, j)
		default:
			err = c.Exec(fmt.Sprintf("ATTACH %s AS %s (READ_ONLY)", duck.Quote(catalog.file.Path), catalog.name))
		}
		if err != nil {
			return err
		}
	}
	if !needs.log || !j.Log.Live {
		return nil
	}
	// No query that passes inspection can name these. Whoever asks a server should not have to be trusted on that.
	return c.Exec("DROP TABLE swarmkit_log.state; ALTER TABLE swarmkit_log.envelopes DROP COLUMN salt")
}

func receive(c *duck.Conn, in *gob.Decoder, threads int) error {
	// An append calls back into Go, which on any thread but this one would wait for init to end.
	if err := c.Exec("USE swarmkit_log; SET threads = 1"); err != nil {
		return err
	}
	for {
		var b batch
		if err := in.Decode(&b); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		} else if len(b.Records) == 0 {
			return c.Exec(fmt.Sprintf("USE memory; SET threads = %d", threads))
		}
		if err := duckdb.AppendTo(c, audit.Commit{Records: b.Records, Envelopes: b.Envelopes}); err != nil {
			return err
		}
	}
}
