// Package contract reads events in the contract's JSON form, from files and request bodies.
//
// Items may be one a line, indented, run together, or in arrays. A broken item is reported and
// reading goes on with the next.
package contract

import (
	"bufio"
	"compress/gzip"
	"io"
	"iter"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A batch ends when it reaches either bound.
const (
	batchItems = 4096
	batchBytes = 4 << 20
)

// Options adjust reading. The zero value suits a file.
type Options struct {
	// Service and Environment name the sender of events that do not name their own.
	Service, Environment string
	// Live ends a batch whenever the input pauses, for a pipe that is still being written.
	Live bool
	// LogsOnly makes OTLP traces a problem.
	LogsOnly bool
}

// Batch is the next part of the input. Nothing in it has been redacted.
type Batch struct {
	// Logs holds the events, and OTLP logs. Traces holds OTLP traces. Either may be empty.
	Logs     plog.Logs
	Traces   ptrace.Traces
	Problems []Problem
}

// Problem is an item that was left out. Its reason quotes nothing of the input.
type Problem struct {
	// Line is where the item starts, from 1.
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}

// Read yields the input in batches of bounded size. An error means that the input could not be read
// to its end; it comes last, after everything before it, with a Batch that is not to be used.
func Read(input io.Reader, options Options) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		text, err := Decode(input)
		if err != nil {
			yield(Batch{}, err)
			return
		}
		r := reader{input: text, live: options.Live, options: options, yield: func(b Batch) bool { return yield(b, nil) }}
		if r.run(); r.err != nil && !r.stopped {
			yield(Batch{}, r.err)
		}
	}
}

// Parse is [Read] for text that has been decoded and is all in memory.
func Parse(text string, options Options) iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		r := reader{text: text, ended: true, options: options, yield: yield}
		r.run()
	}
}

// Decode undoes gzip and UTF-16, which it knows by their first bytes.
func Decode(input io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(input)
	start, err := buffered.Peek(2)
	if string(start) == "\x1f\x8b" {
		unzipped, zipErr := gzip.NewReader(buffered)
		if zipErr != nil {
			return nil, zipErr
		}
		buffered = bufio.NewReader(unzipped)
		start, err = buffered.Peek(2)
	}
	if err != nil && err != io.EOF {
		return nil, err
	}
	if string(start) == "\xff\xfe" || string(start) == "\xfe\xff" {
		return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)), nil
	}
	return buffered, nil
}
