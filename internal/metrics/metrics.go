// Package metrics serves a node's metrics to Prometheus, and can send them by OTLP.
//
// What agents did is read from the derived tables when someone asks, so it costs ingest nothing,
// counts a resent event once, and agrees with the commands. The pipeline's own figures are counted
// in this process, once a commit.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/otlptranslator"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.uber.org/zap"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/follow"
	"github.com/swarmkit/swarmkit/internal/query"
)

const scopeName = "github.com/swarmkit/swarmkit"

// Source is the node that is measured.
type Source struct {
	Store *query.Store
	Log   *audit.Log
	// Followers reports on the log's followers, the derived tables among them.
	Followers func() []follow.Status
	Logger    *zap.Logger
	// Mask makes an error's text fit to show.
	Mask func(string) string
}

// Metrics is the handler of /metrics.
type Metrics struct {
	*Pipeline
	derived  *derived
	provider *sdk.MeterProvider
	scrape   http.Handler
	push     *pusher
}

// New starts counting the log's commits. Call it before the first append.
func New(ctx context.Context, source Source) (*Metrics, error) {
	ws := source.Store.Workspace
	log := logLabel(source.Log.ID())
	d := &derived{
		store: source.Store, log: log, logger: source.Logger, wanted: make(chan chan struct{}),
		ledger: loadLedger(ws.State(ledgerFile), source.Log.ID(), cmp.Or(ws.Metrics.MaxLabelValues, defaultLabelValues)),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	pull, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithProducer(d),
		otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo(),
		otelprometheus.WithTranslationStrategy(otlptranslator.UnderscoreEscapingWithSuffixes))
	if err != nil {
		return nil, err
	}
	// Exemplars need OpenMetrics.
	m := &Metrics{derived: d, scrape: promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true})}
	host, _ := os.Hostname() // it only tells nodes apart
	options := []sdk.Option{sdk.WithReader(pull), sdk.WithResource(resource.NewSchemaless(
		attribute.String("service.name", "swarmkit"), attribute.String("service.instance.id", fmt.Sprintf("%s-%04x", host, uint16(audit.KeyOf(ws.Dir))))))}
	if ws.Metrics.OTLP != nil {
		if m.push, err = newPusher(ctx, source, d); err != nil {
			return nil, fmt.Errorf("metrics.otlp: %w", err)
		}
		options = append(options, sdk.WithReader(m.push.reader))
	}
	m.provider = sdk.NewMeterProvider(options...)
	m.Pipeline, err = newPipeline(m.provider.Meter(scopeName), source, log)
	return m, err
}

// Run answers scrapes, and sends by OTLP, until ctx ends.
func (m *Metrics) Run(ctx context.Context) {
	pushed := make(chan struct{})
	go func() {
		defer close(pushed)
		if m.push != nil {
			m.push.run(ctx)
		}
	}()
	m.derived.run(ctx)
	<-pushed
}

func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A scraper that says when it gives up gets the last values before then.
	patience := time.Minute
	if timeout, err := time.ParseDuration(r.Header.Get("X-Prometheus-Scrape-Timeout-Seconds") + "s"); err == nil {
		patience = timeout / 2
	}
	m.derived.await(r.Context(), patience)
	m.scrape.ServeHTTP(w, r)
}

// Close sends the last values by OTLP. Call it after Run has returned.
func (m *Metrics) Close(ctx context.Context) (err error) {
	if m.push != nil {
		last, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		_ = m.derived.refresh(last) // or else the values before go
		m.push.send(last)
		err = m.push.exporter.Shutdown(ctx)
	}
	return errors.Join(err, m.provider.Shutdown(ctx))
}
