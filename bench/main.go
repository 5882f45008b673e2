// Command bench sends the same bytes to swarmkit and to its peers on one machine, checks that each
// stored them all, and prints what it measured as Markdown. docs/performance.md has the method.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/swarmkit/swarmkit/bench/workload"
)

type bench struct {
	swarmkit, jaeger, victoriaLogs, victoriaTraces string
	events, passes                                 int
	only                                           *regexp.Regexp
	scratch                                        string
	// start is when the workload's runs begin: recently, since the peers drop old data.
	start time.Time
}

func main() {
	b := &bench{start: time.Now().Add(-24 * time.Hour).Truncate(time.Hour)}
	flag.StringVar(&b.swarmkit, "swarmkit", "bin/swarmkit", "the binary to measure")
	flag.StringVar(&b.jaeger, "jaeger", "bin/jaeger", "Jaeger's binary")
	flag.StringVar(&b.victoriaLogs, "victoria-logs", "bin/victoria-logs", "VictoriaLogs' binary")
	flag.StringVar(&b.victoriaTraces, "victoria-traces", "", "VictoriaTraces' binary, if it is to be compared")
	flag.IntVar(&b.events, "events", 1_000_000, "events in the comparison; the scale part uses ten times as many")
	flag.IntVar(&b.passes, "passes", 3, "passes of the comparison")
	parts := flag.String("parts", "compare,scale,shapes", "the parts to run")
	only := flag.String("only", "", "run only the stores or logs whose name matches this pattern")
	flag.Parse()
	if err := b.run(*parts, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(parts, only string) (err error) {
	defer func() {
		b.cleanUp()
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	b.only = must(regexp.Compile(only))
	for _, path := range []*string{&b.swarmkit, &b.jaeger, &b.victoriaLogs, &b.victoriaTraces} {
		if *path != "" {
			*path = must(filepath.Abs(*path))
		}
	}
	fmt.Printf("%s/%s, %d cores, %d senders, %d events a request\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), senders, perRequest)
	for name := range strings.SplitSeq(parts, ",") {
		part := map[string]func(){"compare": b.compare, "scale": b.scale, "shapes": b.shapes}[name]
		if part == nil {
			return fmt.Errorf("no part is called %q", name)
		}
		part()
	}
	return nil
}

func (b *bench) generator(seed uint64) *workload.Generator { return workload.New(seed, b.start) }

func (b *bench) newDir() string {
	runtime.GC() // now, so that it does not run beside the server
	if b.scratch == "" {
		b.scratch = must(os.MkdirTemp("", "swarmkit-bench"))
	}
	return must(os.MkdirTemp(b.scratch, ""))
}

// cleanUp ends every server and removes their files.
func (b *bench) cleanUp() {
	for _, p := range started {
		p.end(os.Kill)
	}
	if b.scratch != "" {
		_ = os.RemoveAll(b.scratch) // it is in the temporary folder
	}
	started, b.scratch = nil, ""
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
