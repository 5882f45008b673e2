package metrics

import (
	"encoding/hex"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/swarmkit/swarmkit/internal/duck"
)

// logLabel is on every series, so that a query can tell the nodes of one log from those of another.
func logLabel(logID string) attribute.KeyValue {
	return attribute.String("log_id", strings.ToLower(logID[:min(len(logID), 8)]))
}

func (f *family) attributes(log attribute.KeyValue, labels []string, v value) attribute.Set {
	attributes := []attribute.KeyValue{log}
	for i, l := range f.labels {
		if labels[i] != "" {
			attributes = append(attributes, attribute.String(l.key, labels[i]))
		}
	}
	if f.split != "" {
		attributes = append(attributes, attribute.String(f.split, v.name))
	}
	return attribute.NewSet(attributes...)
}

func (f *family) metric(data metricdata.Aggregation) metricdata.Metrics {
	return metricdata.Metrics{Name: f.name, Description: f.help, Unit: f.unit, Data: data}
}

func (s *series) exemplars() (exemplars []metricdata.Exemplar[float64]) {
	for _, slot := range s.Slots {
		if id, _ := hex.DecodeString(slot.Exemplar.TraceID); len(id) > 0 {
			exemplars = append(exemplars, metricdata.Exemplar[float64]{TraceID: id, Value: slot.Exemplar.Value, Time: slot.Exemplar.At})
		}
	}
	return exemplars
}

// metrics returns the counters and histograms as they stand.
func (l *ledger) metrics(log attribute.KeyValue, now time.Time) (metrics []metricdata.Metrics) {
	for i := range counted {
		f := &counted[i]
		counter := metricdata.Sum[float64]{Temporality: metricdata.CumulativeTemporality, IsMonotonic: true}
		histogram := metricdata.Histogram[float64]{Temporality: metricdata.CumulativeTemporality}
		for _, v := range f.values {
			for _, s := range l.account(f, v) {
				attributes := f.attributes(log, s.Labels, v)
				if f.bounds == nil {
					counter.DataPoints = append(counter.DataPoints, metricdata.DataPoint[float64]{
						Attributes: attributes, StartTime: l.Since, Time: now, Value: s.Slots[0].Shown, Exemplars: s.exemplars(),
					})
					continue
				}
				point := metricdata.HistogramDataPoint[float64]{
					Attributes: attributes, StartTime: l.Since, Time: now, Bounds: f.bounds, Sum: s.Slots[0].Shown, Exemplars: s.exemplars(),
				}
				for _, bucket := range s.Slots[1:] {
					point.BucketCounts, point.Count = append(point.BucketCounts, uint64(bucket.Shown)), point.Count+uint64(bucket.Shown)
				}
				histogram.DataPoints = append(histogram.DataPoints, point)
			}
		}
		if counter.DataPoints != nil {
			metrics = append(metrics, f.metric(counter))
		} else if histogram.DataPoints != nil {
			metrics = append(metrics, f.metric(histogram))
		}
	}
	return metrics
}

// reading is what one pass over the gauges shares.
type reading struct {
	conn       *duck.Conn
	vocabulary *vocabulary
	log        attribute.KeyValue
	times      *strings.Replacer
	metrics    []metricdata.Metrics
}

// add reads gauges. combine merges the values of series that a limit has made one.
func (r *reading) add(families []family, combine func(a, b float64) float64) error {
	now := time.Now()
	for i := range families {
		f := &families[i]
		var gauge metricdata.Gauge[float64]
		seen, places := map[string]bool{}, map[[2]string]int{}
		err := f.gauge(r.conn, r.times, func(given []string, v value, amount float64) {
			labels, key := admit(r.vocabulary, f, given, seen)
			if at, ok := places[[2]string{key, v.name}]; ok {
				gauge.DataPoints[at].Value = combine(gauge.DataPoints[at].Value, amount)
				return
			}
			seen[key], places[[2]string{key, v.name}] = true, len(gauge.DataPoints)
			gauge.DataPoints = append(gauge.DataPoints, metricdata.DataPoint[float64]{Attributes: f.attributes(r.log, labels, v), Time: now, Value: amount})
		})
		if err != nil {
			return err
		}
		if gauge.DataPoints != nil {
			r.metrics = append(r.metrics, f.metric(gauge))
		}
	}
	return nil
}
