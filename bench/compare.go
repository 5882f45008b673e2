package main

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/swarmkit/swarmkit/bench/workload"
)

// figures is what one pass measured.
type figures struct{ rate, cpuMicros, diskBytes, peakMB, lookUpMillis, verifyRate float64 }

// measure sends a load to a fresh store, and checks that it has it all.
func (b *bench) measure(c contender, load *workload.Load) (f figures) {
	if c.start == nil {
		return b.measureFloor(load)
	}
	defer b.cleanUp()
	s := c.start(b.newDir())
	events, idle := float64(load.Events), s.cpu()
	f.rate = events / timed(func() { check(send(s.door, load.Requests)) }).Seconds()
	f.peakMB, f.cpuMicros = s.peakMB(), float64((s.cpu()-idle).Microseconds())/events
	await(c.name+" to hold every event", func() error { return s.holds(load) })
	f.lookUpMillis = lookUpMillis(s, load)
	s.end(os.Interrupt)
	if f.diskBytes = float64(diskBytes(s.dir)) / events; s.verifyRate != nil {
		f.verifyRate = s.verifyRate()
	}
	return f
}

// lookUpMillis returns the median time to read a trace that is chosen at random.
func lookUpMillis(s *server, load *workload.Load) float64 {
	random := rand.New(rand.NewPCG(1, 1))
	millis := make([]float64, 101)
	for i := range millis {
		trace := load.Traces[random.IntN(len(load.Traces))]
		var answer []byte
		await("a trace", func() (err error) {
			millis[i] = timed(func() { answer, err = s.lookUp(trace) }).Seconds() * 1e3
			if !s.findsLate {
				check(err)
			}
			return err
		})
		check(expect("events of a trace", bytes.Count(answer, []byte("source_component")), trace.Events))
	}
	return quantile(0.5, millis)
}

func (b *bench) contenders() []contender {
	all := []contender{
		ours("swarmkit", b.swarmkit, workload.SpanEvents, detailed),
		ours("swarmkit", b.swarmkit, workload.Logs, detailed),
		jaegerWithBadger(b.jaeger),
		victoria("VictoriaLogs", b.victoriaLogs, workload.Logs),
	}
	if b.victoriaTraces != "" {
		all = append(all, victoria("VictoriaTraces", b.victoriaTraces, workload.SpanEvents))
	}
	all = append(all,
		contender{name: floorName, form: workload.SpanEvents},
		contender{name: floorName, form: workload.Logs},
		ours("swarmkit, default level", b.swarmkit, workload.SpanEvents, ""),
		ours("swarmkit, default level", b.swarmkit, workload.Logs, ""),
		oursForwarding(b.swarmkit, b.jaeger, workload.SpanEvents),
		oursByGRPC(b.swarmkit, workload.SpanEvents),
		oursByGRPC(b.swarmkit, workload.Logs),
		ours("swarmkit, POST /v1/events", b.swarmkit, workload.JSON, detailed),
	)
	return slices.DeleteFunc(all, func(c contender) bool { return !b.only.MatchString(c.name + " " + string(c.form)) })
}

// compare runs every contender in turn, several times, and prints medians and ratios.
func (b *bench) compare() {
	contenders, loads := b.contenders(), map[workload.Form]*workload.Load{}
	passes := make([][]figures, len(contenders))
	for pass := range b.passes {
		for i, c := range contenders {
			if loads[c.form] == nil {
				loads[c.form] = b.generator(1).Load(c.form, b.events, perRequest)
			}
			passes[i] = append(passes[i], b.measure(c, loads[c.form]))
			progress("pass %d: %s, %s: %.0f events/s", pass+1, c.name, c.form, passes[i][pass].rate)
		}
	}
	medians := make([]figures, len(contenders))
	fmt.Printf("\n| Store | Form | Events/s | Range | CPU µs/event | Disk B/event | Peak MB | One trace, ms | Verified/s |\n|---|---|%s\n", strings.Repeat("--:|", 7))
	for i, c := range contenders {
		of := func(q float64, field func(figures) float64) float64 {
			var values []float64
			for _, f := range passes[i] {
				values = append(values, field(f))
			}
			return quantile(q, values)
		}
		rate := func(f figures) float64 { return f.rate }
		m := figures{
			of(0.5, rate), of(0.5, func(f figures) float64 { return f.cpuMicros }), of(0.5, func(f figures) float64 { return f.diskBytes }),
			of(0.5, func(f figures) float64 { return f.peakMB }), of(0.5, func(f figures) float64 { return f.lookUpMillis }),
			of(0.5, func(f figures) float64 { return f.verifyRate }),
		}
		medians[i] = m
		fmt.Printf("| %s | %s | %.0fk | %.0f–%.0fk | %s | %.1f | %s | %.2f | %s |\n", c.name, c.form, m.rate/1e3, of(0, rate)/1e3, of(1, rate)/1e3,
			ifMeasured("%.1f", m.cpuMicros), m.diskBytes, ifMeasured("%.0f", m.peakMB), m.lookUpMillis, ifMeasured("%.0fk", m.verifyRate/1e3))
	}
	printRatios(contenders, medians)
}

func ifMeasured(format string, value float64) string {
	if value == 0 {
		return ""
	}
	return fmt.Sprintf(format, value)
}

func printRatios(contenders []contender, medians []figures) {
	fmt.Print("\n| Against the best peer | Form | Events/s | Disk | One trace |\n|---|---|--:|--:|--:|\n")
	for i, c := range contenders {
		var best figures
		for j, peer := range contenders {
			if m := medians[j]; peer.peer && peer.form == c.form {
				best = figures{
					rate: max(best.rate, m.rate), diskBytes: min(cmp.Or(best.diskBytes, m.diskBytes), m.diskBytes),
					lookUpMillis: min(cmp.Or(best.lookUpMillis, m.lookUpMillis), m.lookUpMillis),
				}
			}
		}
		if m := medians[i]; (c.name == "swarmkit" || c.name == floorName) && best.rate > 0 {
			fmt.Printf("| %s | %s | %.2f× | %.2f× | %.2f× |\n", c.name, c.form, m.rate/best.rate, m.diskBytes/best.diskBytes, m.lookUpMillis/best.lookUpMillis)
		}
	}
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// sample returns how many milliseconds each of n calls took.
func sample(n int, work func()) []float64 {
	millis := make([]float64, n)
	for i := range millis {
		millis[i] = timed(work).Seconds() * 1e3
	}
	return millis
}

func quantile(q float64, values []float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}
