package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/swarmkit/swarmkit/bench/workload"
)

// row prints a line of a two-column table.
func row(what, format string, args ...any) {
	fmt.Printf("| %s | %s |\n", what, fmt.Sprintf(format, args...))
}

// runCommands are those that name a run, and logCommands those that do not. `version` is only
// the start of the process.
var (
	runCommands = []string{"logs", "why", "trace"}
	logCommands = []string{"version", "status", "cost"}
)

// timeCommands returns each command's median time, as a whole process, on runs chosen at random.
func timeCommands(s *swarmkit, load *workload.Load, times int) string {
	random := rand.New(rand.NewPCG(2, 2))
	var medians []string
	for i, command := range append(logCommands, runCommands...) {
		millis := sample(times, func() {
			args := []string{command}
			if i >= len(logCommands) {
				args = append(args, load.Traces[random.IntN(len(load.Traces))].RootRunID)
			}
			check(s.command(io.Discard, args...))
		})
		medians = append(medians, fmt.Sprintf("`%s` %.0f", command, quantile(0.5, millis)))
	}
	return strings.Join(medians, ", ") + " ms"
}

// keepSending sends a load at a pace, or flat out if it is zero, until stop is called.
func keepSending(through door, load *workload.Load, eventsPerSecond int) (stop func() (ranOut bool)) {
	stopping, done := make(chan struct{}), make(chan error, 1)
	var pace <-chan time.Time
	if eventsPerSecond > 0 {
		pace = time.Tick(time.Second * perRequest / time.Duration(eventsPerSecond))
	}
	go func() {
		done <- send(func(request []byte) error {
			select {
			case <-stopping:
				return nil
			default:
			}
			if pace != nil {
				<-pace
			}
			return through(request)
		}, load.Requests)
	}()
	return func() bool {
		ranOut := len(done) > 0
		close(stopping)
		check(<-done)
		return ranOut
	}
}

// scale measures one store as it grows to ten times the compared size, and then its commands.
func (b *bench) scale() {
	defer b.cleanUp()
	const steps, form = 10, workload.SpanEvents
	s := newSwarmkit(b.swarmkit, b.newDir(), detailed).serve()
	generator, all := b.generator(2), &workload.Load{}
	var loads []*workload.Load
	for range steps { // all made first, so that the server gets no pause
		load := generator.Load(form, b.events, perRequest)
		loads, all.Events, all.Traces = append(loads, load), all.Events+load.Events, append(all.Traces, load.Traces...)
	}
	var rates, peaks []float64
	var total time.Duration
	for i, load := range loads {
		took := timed(func() { check(send(s.httpDoor(form), load.Requests)) })
		total, rates, peaks, loads[i] = total+took, append(rates, float64(load.Events)/took.Seconds()), append(peaks, s.peakMB()), nil
		progress("step %d: %.0f events/s", i+1, rates[i])
	}
	overall := float64(all.Events) / total.Seconds()
	fmt.Printf("\n| At %d events | |\n|---|---|\n", all.Events)
	row("Events/s: first tenth, last tenth, overall", "%.0fk, %.0fk, %.0fk (%.0f%% of the first)", rates[0]/1e3, rates[steps-1]/1e3, overall/1e3, 100*overall/rates[0])
	row("Peak memory: after the first tenth, at the end", "%.0f MB, %.0f MB", peaks[0], peaks[steps-1])
	check(s.holds(all))
	row("One run's events through the API", "%.2f ms", lookUpMillis(&s.server, all))
	row("Commands, idle server", "%s", timeCommands(s, all, 11))

	lone := generator.Load(workload.JSON, 3000, 1<<30).Requests[0]
	lines, next := strings.SplitAfter(string(lone), "\n"), 0
	millis := sample(len(lines)-1, func() {
		check(s.httpDoor(workload.JSON)([]byte(lines[next])))
		next++
	})
	row("A lone sender's acknowledgement: median, p99", "%.1f ms, %.1f ms", quantile(0.5, millis), quantile(0.99, millis))

	for name, pace := range map[string]int{"at 50,000 events/s": 50_000, "flat out": 0} {
		stop := keepSending(s.httpDoor(form), generator.Load(form, 2*b.events, perRequest), pace)
		times := timeCommands(s, all, 7)
		if stop() {
			times += " (the load ran out before the end)"
		}
		row("Commands, during ingest "+name, "%s", times)
	}

	s.end(os.Kill)
	row("Ready again after kill -9", "%.2f s", timed(func() { s.serve() }).Seconds())
	s.end(os.Interrupt)
	row("Commands, no server", "%s", timeCommands(s, all, 11))
	row("`verify`", "%.0fk events/s", s.verifyRate()/1e3)
}
