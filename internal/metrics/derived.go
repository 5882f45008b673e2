package metrics

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"

	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/query"
)

const (
	ledgerFile = "metrics.gob"
	// Past smallLog, a refresh is followed by a pause of rest times as long as it took. That keeps
	// metrics to a tenth of the time, however large the log is and however often it is scraped.
	rest = 9
	// smallLog is a number of records.
	smallLog = 1 << 18
)

// derived produces the metrics that come from the derived tables.
type derived struct {
	store  *query.Store
	log    attribute.KeyValue
	logger *zap.Logger
	// wanted takes a channel, which is closed once the values are as fresh as they can be.
	wanted chan chan struct{}

	// These belong to run.
	ledger    *ledger
	restUntil time.Time
	failing   bool

	mu     sync.Mutex
	latest []metricdata.Metrics
}

// run refreshes on demand, until ctx ends.
func (d *derived) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case done := <-d.wanted:
			if time.Now().After(d.restUntil) {
				err := d.refresh(ctx)
				if err != nil && !d.failing && ctx.Err() == nil {
					d.logger.Warn("Metrics could not be brought up to date", zap.Error(err))
				}
				d.failing = err != nil
			}
			close(done)
		}
	}
}

func (d *derived) refresh(ctx context.Context) error {
	bounds, err := d.store.Current(ctx)
	if err != nil {
		return err
	}
	started, now := time.Now(), basis{bounds.Pruned, fmt.Sprint(d.store.Prices.Fingerprint())}
	changed := now != d.ledger.Basis || bounds.Head != d.ledger.Through
	r := reading{vocabulary: &d.ledger.Vocabulary, log: d.log, times: strings.NewReplacer(
		nowNS, fmt.Sprint(started.UnixNano()), staleBeforeNS, fmt.Sprint(d.store.StaleBefore()))}
	err = d.store.Index.DB.Transaction(ctx, func(c *duck.Conn) error {
		if changed {
			if err := d.ledger.update(c, now, bounds.Head); err != nil {
				return err
			}
		}
		r.conn = c
		return errors.Join(r.add(summed, func(a, b float64) float64 { return a + b }), r.add(extremes, math.Max))
	})
	if bounds.Head-bounds.Pruned > smallLog {
		d.restUntil = time.Now().Add(rest * time.Since(started))
	}
	if err != nil {
		return err
	}
	// Values are shown even if they cannot be saved: a full disk is when they are wanted.
	if changed || d.failing {
		err = d.ledger.save(d.store.Workspace.State(ledgerFile))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest = slices.Concat(d.ledger.metrics(d.log, started), r.metrics, []metricdata.Metrics{readAt(d.log, started)})
	return err
}

// readAt is shown whenever the counters are, and only then. That lets a query tell a series that
// is new from one that had a history when the scraping began.
func readAt(log attribute.KeyValue, at time.Time) metricdata.Metrics {
	return metricdata.Metrics{
		Name: "swarmkit.metrics.timestamp", Unit: "s", Description: "When the metrics of runs were last read from the derived tables.",
		Data: metricdata.Gauge[float64]{DataPoints: []metricdata.DataPoint[float64]{{Attributes: attribute.NewSet(log), Time: at, Value: float64(at.Unix())}}},
	}
}

// await returns once the values cover what has been acknowledged, or patience has run out.
func (d *derived) await(ctx context.Context, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	done := make(chan struct{})
	select {
	case d.wanted <- done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// Produce implements the SDK's metric.Producer.
func (d *derived) Produce(context.Context) ([]metricdata.ScopeMetrics, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return []metricdata.ScopeMetrics{{Scope: instrumentation.Scope{Name: scopeName}, Metrics: d.latest}}, nil
}
