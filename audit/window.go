package audit

import "slices"

// Window is a range worth reading with one query, and the envelopes that have records in it.
type Window struct {
	Range
	// Envelopes are in order of First.
	Envelopes []*Envelope
	// Dense is set when the envelopes cover most of the range, so a filter would save little.
	Dense bool
}

// ReadWindows is ReadRuns for a provider that keeps envelopes apart from records.
//
// envelopes returns, in order, up to a [Page] of the wanted envelopes that reach into r and
// start after a position. records reads a window; it may return other records of the range too,
// with an empty envelope.
func ReadWindows(r Range, yield func([]Record) error, envelopes func(firstAfter int64) ([]*Envelope, error), records func(Window) ([]Record, error)) error {
	var queue []*Envelope
	for after, firstAfter := r.After, int64(0); after < r.Through; {
		page, err := envelopes(firstAfter)
		if err != nil {
			return err
		}
		known := r.Through // up to here, every wanted envelope is in the queue
		if len(page) == Page {
			firstAfter = page[Page-1].First
			known = max(after, firstAfter)
		}
		for queue = append(queue, page...); after < known && len(queue) > 0; {
			var w Window
			w, queue = nextWindow(queue, Range{after, known})
			found, err := records(w)
			if found = slices.DeleteFunc(found, func(r Record) bool { return r.Text == "" }); err == nil && len(found) > 0 {
				err = yield(found)
			}
			if err != nil {
				return err
			}
			after = w.Through
		}
		after = known
	}
	return nil
}

// nextWindow takes envelopes from the queue until they cover a page of positions, however far
// apart they lie. Those that reach past the window stay in the queue.
func nextWindow(queue []*Envelope, within Range) (w Window, rest []*Envelope) {
	w.After = min(max(within.After, queue[0].First-1), within.Through-1)
	w.Through = w.After + 1
	covered, taken := int64(1), 0
	for ; taken < len(queue) && (covered < Page || queue[taken].First <= w.Through); taken++ {
		from := max(w.Through, queue[taken].First-1)
		if more := min(queue[taken].Last-from, Page-covered); more > 0 {
			w.Through, covered = from+more, covered+more
		}
	}
	w.Through, w.Envelopes = min(w.Through, within.Through), queue[:taken]
	w.Dense = 2*covered > w.Through-w.After
	for _, e := range w.Envelopes {
		if e.Last > w.Through {
			rest = append(rest, e)
		}
	}
	return w, append(rest, queue[taken:]...)
}
