package metrics

import (
	"context"
	"errors"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/disk"
)

// Pipeline counts what this process has taken in since it started.
type Pipeline struct {
	Accepted, Duplicates, FailedCommits atomic.Int64
	// Rejected counts the events that could not be read or were past a limit.
	Rejected atomic.Int64
	// Unauthorized counts the requests that were turned away for who sent them.
	Unauthorized atomic.Int64
	// CommitError is set while the latest commit is one that failed.
	CommitError atomic.Pointer[error]
}

var commitSeconds = []float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10}

func newPipeline(meter metric.Meter, source Source, log attribute.KeyValue) (*Pipeline, error) {
	p, labels := &Pipeline{}, metric.WithAttributeSet(attribute.NewSet(log))
	commits, err := meter.Float64Histogram("swarmkit.commit.duration", metric.WithUnit("s"),
		metric.WithDescription("How long commits to the log took."), metric.WithExplicitBucketBoundaries(commitSeconds...))
	source.Log.OnCommit = func(c audit.CommitStats) {
		p.Accepted.Add(int64(c.Stored))
		p.Duplicates.Add(int64(c.Duplicates))
		if commits.Record(context.Background(), c.Took.Seconds(), labels); c.Err != nil {
			p.FailedCommits.Add(1)
			p.CommitError.Store(new(c.Err))
		} else {
			p.CommitError.Store(nil)
		}
	}
	counter := func(name, help string, count *atomic.Int64) {
		_, e := meter.Int64ObservableCounter(name, metric.WithDescription(help), metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(count.Load(), labels)
			return nil
		}))
		err = errors.Join(err, e)
	}
	counter("swarmkit.records.accepted", "Records that this process added to the log.", &p.Accepted)
	counter("swarmkit.records.duplicate", "Records that the log had already.", &p.Duplicates)
	counter("swarmkit.records.rejected", "Events that could not be read or were past a limit.", &p.Rejected)
	counter("swarmkit.commit.failures", "Commits that failed; their senders were told to try again.", &p.FailedCommits)
	counter("swarmkit.requests.unauthorized", "Requests that lacked a token or a permission.", &p.Unauthorized)

	type observe = func(value float64, more ...attribute.KeyValue)
	gauge := func(name, unit, help string, read func(observe)) {
		_, e := meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(help), metric.WithFloat64Callback(func(_ context.Context, o metric.Float64Observer) error {
			read(func(value float64, more ...attribute.KeyValue) {
				o.Observe(value, metric.WithAttributes(append(more, log)...))
			})
			return nil
		}))
		err = errors.Join(err, e)
	}
	gauge("swarmkit.log.head", "{record}", "The position of the log's last record.", func(o observe) { o(float64(source.Log.Head())) })
	gauge("swarmkit.follower.lag", "{record}", "Records that a follower has still to handle.", func(o observe) {
		for _, f := range source.Followers() {
			o(float64(f.Lag), attribute.String("follower", f.Name))
		}
	})
	gauge("swarmkit.follower.failing", "", "1 while a follower's latest attempt has failed.", func(o observe) {
		for _, f := range source.Followers() {
			o(float64(min(len(f.Error), 1)), attribute.String("follower", f.Name))
		}
	})
	state := source.Store.Workspace.State()
	gauge("swarmkit.state.size", "By", "The size of the workspace's state folder.", func(o observe) { o(float64(disk.Used(state))) })
	gauge("swarmkit.disk", "By", "The size and the free space of the file system that holds the state folder.", func(o observe) {
		if space, err := disk.SpaceAt(state); err == nil {
			o(float64(space.Free), attribute.String("space", "free"))
			o(float64(space.Total), attribute.String("space", "total"))
		}
	})
	return p, err
}
