package metrics

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
)

// group is the rows that share their labels and, in a histogram, their bucket.
type group struct {
	labels     []string
	bucket     int
	count, sum float64
	// latest is the run of the row that came last, and latestValue what that row adds.
	latest      audit.RunKey
	latestValue float64
}

func (f *family) labelColumns() string {
	columns := make([]string, len(f.labels))
	for i, l := range f.labels {
		columns[i] = fmt.Sprintf("%s AS l%d", l.sql, i)
	}
	return strings.Join(columns, ", ")
}

func (f *family) readLabels(r *duck.Row) []string {
	labels := make([]string, len(f.labels))
	for i := range labels {
		labels[i] = r.Text()
	}
	return labels
}

// count yields the groups of a counter or histogram, up to a position in the log. They come in
// order of their first row, so that every node of a fleet admits the same label values.
func (f *family) count(c *duck.Conn, v value, through int64, yield func(group)) error {
	bucket := "0"
	if f.bounds != nil {
		bucket = "CASE"
		for i, bound := range f.bounds {
			bucket += fmt.Sprintf(" WHEN amount <= %s THEN %d", strconv.FormatFloat(bound, 'f', -1, 64), i)
		}
		bucket += fmt.Sprintf(" ELSE %d END", len(f.bounds))
	}
	return c.Query(func(r *duck.Row) {
		yield(group{f.readLabels(r), int(r.Int()), float64(r.Int()), r.Float(), audit.RunKey(r.Int()), r.Float()})
	}, fmt.Sprintf(`SELECT COLUMNS('^l[0-9]$'), (%s)::BIGINT, count(*), fsum(amount), arg_max(run_key, position), arg_max(amount, position), min(position) AS first
		FROM (SELECT %s, (%s)::DOUBLE AS amount, run_key, position FROM %s AND position <= %d)
		WHERE amount IS NOT NULL GROUP BY ALL ORDER BY first`, bucket, f.labelColumns(), v.sql, f.from, through))
}

// gauge yields a gauge's values, one for each of the family's.
func (f *family) gauge(c *duck.Conn, times *strings.Replacer, yield func(labels []string, v value, amount float64)) error {
	columns := f.labelColumns()
	for _, v := range f.values {
		columns += ", (" + v.sql + ")::DOUBLE"
	}
	return c.Query(func(r *duck.Row) {
		labels := f.readLabels(r)
		for _, v := range f.values {
			if unknown, amount := r.IsNull(), r.Float(); !unknown {
				yield(labels, v, amount)
			}
		}
	}, times.Replace("SELECT "+columns+" FROM "+f.from+" GROUP BY ALL ORDER BY ALL"))
}

// traceIDs returns the OTel trace id of each run, in hex.
func traceIDs(c *duck.Conn, runs []audit.RunKey) (map[audit.RunKey]string, error) {
	ids := map[audit.RunKey]string{}
	return ids, c.Query(func(r *duck.Row) {
		run := audit.RunKey(r.Int())
		ids[run] = r.Text()
	}, "SELECT run_key, otel_trace_id FROM run_rows WHERE run_key IN "+duck.List(runs))
}
