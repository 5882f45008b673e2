package index

import (
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/audit"
)

// Places reads only as much of a run's row as finding its records and relatives takes.
var Places = Runs.Only("run_id", "run_key", "parent_run_id", "root", "listed", "alone", "trace_key", "first_position", "last_position", "events")

// placedRuns is how many of the runs that changed last are found without a query. They take about 5 MB.
const placedRuns = 16 << 10

// place is the columns of [Places], in a sixth of a row's memory.
type place struct {
	id, parent                 string
	key                        audit.RunKey
	trace, first, last, events int64
	root, listed, alone        bool
}

// placesOf copies the ids, which may be parts of a longer text.
func placesOf(trace map[string]*Rows) []place {
	places := make([]place, 0, len(trace))
	for _, rows := range trace {
		r := &rows.Run
		places = append(places, place{
			strings.Clone(r.ID), strings.Clone(r.ParentRunID), r.Key, r.TraceKey, r.FirstPosition, r.LastPosition, r.Events, r.Root, r.Listed, r.Alone,
		})
	}
	slices.SortFunc(places, func(a, b place) int { return int(a.first - b.first) })
	return places
}

// remember notes the places of a trace whose rows have been stored.
func (w *Writer) remember(trace map[string]*Rows) {
	places := placesOf(trace)
	for i := range places {
		w.placed.Add(places[i].id, places)
	}
}

// PlacesAround returns the [Places] of all runs in a run's trace, or nil if it takes a query.
func (w *Writer) PlacesAround(runID string) []Run {
	places, ok := w.placed.Peek(runID)
	if !ok {
		return nil
	}
	runs := make([]Run, len(places))
	for i, p := range places {
		runs[i] = Run{
			ID: p.id, ParentRunID: p.parent, Key: p.key, TraceKey: p.trace, FirstPosition: p.first, LastPosition: p.last, Events: p.events,
			Root: p.root, Listed: p.listed, Alone: p.alone,
		}
	}
	return runs
}
