package metrics

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
)

// ledger turns sums of the derived tables into counters.
//
// The sums can fall: retention removes rows, prices change, and a late event corrects an earlier
// one. Prometheus would read a fall as a restart from zero, and count the whole total again. So the
// ledger remembers what it has shown, across restarts too, and never shows less.
type ledger struct {
	// Subject names the log and the shape of the metrics.
	Subject string
	Since   time.Time
	// Basis and Through say what the sums were last taken from.
	Basis      basis
	Through    int64
	Vocabulary vocabulary
	// Accounts is keyed by a family's name and the name of one of its values.
	Accounts map[string]account
}

// basis is what changes the sums without anything having happened.
type basis struct {
	Pruned int64
	Prices string
}

// account holds series by their labels.
type account map[string]*series

type series struct {
	Labels []string
	// Slots has the sum, and then a histogram's buckets.
	Slots []slot
}

type slot struct {
	Shown float64
	// Carried is what the tables no longer have.
	Carried  float64
	Exemplar exemplar

	sum    float64
	latest group
}

// due is what the slot should show. Rounding hides the order in which threads happened to add.
func (s *slot) due() float64 {
	whole, fraction := math.Modf(s.sum + s.Carried)
	return whole + math.Round(fraction*1e10)/1e10
}

// exemplar is the latest run that added to a slot.
type exemplar struct {
	TraceID string
	Value   float64
	At      time.Time
}

// loadLedger returns the ledger in the file, or a new one if that is missing, damaged or of another log.
func loadLedger(path, logID string, labelValues int) *ledger {
	l, subject := &ledger{}, logID
	for _, f := range counted {
		subject += fmt.Sprint(" ", f.name, len(f.labels), f.bounds)
	}
	data, _ := os.ReadFile(path)
	if gob.NewDecoder(bytes.NewReader(data)).Decode(l) != nil || l.Subject != subject {
		l = &ledger{Subject: subject, Since: time.Now(), Accounts: map[string]account{}, Vocabulary: vocabulary{Values: map[string]map[string]bool{}}}
	}
	l.Vocabulary.limit = labelValues
	return l
}

func (l *ledger) save(path string) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(l); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data.Bytes(), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (l *ledger) account(f *family, v value) account {
	name := f.name + " " + v.name
	if l.Accounts[name] == nil {
		l.Accounts[name] = account{}
	}
	return l.Accounts[name]
}

// update brings the counters up to tables that cover the log through head.
func (l *ledger) update(c *duck.Conn, now basis, head int64) error {
	// A log that has become shorter was restored from a backup.
	if l.Through > 0 && (now != l.Basis || head < l.Through) {
		if err := l.sum(c, l.Through); err != nil {
			return err
		}
		for _, a := range l.Accounts {
			a.each(func(s *slot) { s.Carried = s.Shown - s.sum })
		}
	}
	if err := l.sum(c, head); err != nil {
		return err
	}
	var grown []*slot
	for i := range counted {
		f := &counted[i]
		for _, v := range f.values {
			grown = append(grown, l.account(f, v).advance(f)...)
		}
	}
	l.Basis, l.Through = now, head
	return noteExemplars(c, grown)
}

func (a account) each(visit func(*slot)) {
	for _, s := range a {
		for i := range s.Slots {
			visit(&s.Slots[i])
		}
	}
}

func (f *family) slots() int {
	if f.bounds == nil {
		return 1
	}
	return len(f.bounds) + 2
}

// sum sets each slot's sum to that of the rows up to a position.
func (l *ledger) sum(c *duck.Conn, through int64) error {
	for i := range counted {
		f := &counted[i]
		for _, v := range f.values {
			a := l.account(f, v)
			a.each(func(s *slot) { s.sum = 0 })
			err := f.count(c, v, through, func(g group) {
				labels, key := admit(&l.Vocabulary, f, g.labels, a)
				if a[key] == nil {
					a[key] = &series{labels, make([]slot, f.slots())}
				}
				slots := a[key].Slots
				slots[0].sum += g.sum
				if f.bounds == nil {
					slots[0].latest = g
				} else {
					slots[1+g.bucket].sum += g.count
					slots[1+g.bucket].latest = g
				}
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// advance shows the new sums, and returns the slots that grew. In a conserved family, what one
// series has shown too much is held back from the growth of the others, which keeps the total right.
func (a account) advance(f *family) (grown []*slot) {
	keys := slices.Sorted(maps.Keys(a))
	for i := range f.slots() {
		excess := 0.0
		for _, key := range keys {
			if s := &a[key].Slots[i]; f.conserved {
				excess += max(s.Shown-s.due(), 0)
			}
		}
		for _, key := range keys {
			s := &a[key].Slots[i]
			growth := max(s.due()-s.Shown, 0)
			held := min(growth, excess)
			if excess -= held; growth > held {
				s.Shown, grown = max(s.Shown, s.due()-held), append(grown, s)
			}
		}
	}
	return grown
}

func noteExemplars(c *duck.Conn, grown []*slot) error {
	runs := make([]audit.RunKey, len(grown))
	for i, s := range grown {
		runs[i] = s.latest.latest
	}
	traces, err := traceIDs(c, runs)
	now := time.Now()
	for _, s := range grown {
		s.Exemplar = exemplar{traces[s.latest.latest], s.latest.latestValue, now}
	}
	return err
}
