package exporter

import (
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/goleak"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/duckdb"
	"github.com/swarmkit/swarmkit/internal/wire"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func configOf(t *testing.T, keys map[string]any) *Config {
	config := NewFactory().CreateDefaultConfig().(*Config)
	require.NoError(t, confmap.NewFromStringMap(keys).Unmarshal(config))
	return config
}

func TestConfigNamesWhatIsWrong(t *testing.T) {
	require.NoError(t, componenttest.CheckConfigStruct(&Config{}))
	for want, keys := range map[string]map[string]any{
		`"sending_queue"`: {"sending_queue": map[string]any{"enabled": true}},
		"audit.level":     {"audit": map[string]any{"level": "all"}},
		"forward[0]":      {"forward": []any{map[string]any{"endpoint": "jaeger:4317"}}},
	} {
		keys["workspace"] = t.TempDir()
		require.ErrorContains(t, configOf(t, keys).Validate(), want)
	}
}

func TestShutdownWorksTwiceAndWithoutStart(t *testing.T) {
	factory, config := NewFactory(), configOf(t, map[string]any{"workspace": t.TempDir()})
	for _, started := range []bool{false, true, true} {
		logs, err := factory.CreateLogs(t.Context(), exportertest.NewNopSettings(factory.Type()), config)
		require.NoError(t, err)
		if started {
			require.NoError(t, logs.Start(t.Context(), componenttest.NewNopHost()))
		}
		require.NoError(t, logs.Shutdown(t.Context()))
		require.NoError(t, logs.Shutdown(t.Context()))
		err = logs.ConsumeLogs(t.Context(), plog.NewLogs())
		require.Error(t, err)
		require.False(t, consumererror.IsPermanent(err), "the sender should try again")
	}
}

func TestBothLanesShareOneStoreAndStoreAnEventOnce(t *testing.T) {
	dir, factory := t.TempDir(), NewFactory()
	config := configOf(t, map[string]any{"workspace": dir, "storage": map[string]any{"audit": map[string]any{"config": map[string]any{"path": "log.duckdb"}}}})
	settings := exportertest.NewNopSettings(factory.Type())
	logsExporter, err := factory.CreateLogs(t.Context(), settings, config)
	require.NoError(t, err)
	tracesExporter, err := factory.CreateTraces(t.Context(), settings, config)
	require.NoError(t, err)
	require.NoError(t, logsExporter.Start(t.Context(), componenttest.NewNopHost()))
	require.NoError(t, tracesExporter.Start(t.Context(), componenttest.NewNopHost()))

	logs, traces := plog.NewLogs(), ptrace.NewTraces()
	both := event.Event{ID: uuid.New(), Name: semconv.SessionStart, Time: 1, Seq: 1, RunID: "run", Payload: "{}"}
	wire.PutEvent(logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty(), &both)
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.Attributes().PutStr(string(semconv.AttrRunID), "run")
	for name, id := range map[string]uuid.UUID{both.Name: both.ID, semconv.SessionEnd: uuid.New()} {
		e := span.Events().AppendEmpty()
		e.SetName(name)
		e.Attributes().PutStr(string(semconv.AttrEventID), id.String())
	}
	require.NoError(t, logsExporter.ConsumeLogs(t.Context(), logs))
	require.NoError(t, logsExporter.Shutdown(t.Context()))
	require.NoError(t, tracesExporter.ConsumeTraces(t.Context(), traces), "the store stays open for the other signal")
	require.NoError(t, tracesExporter.Shutdown(t.Context()))

	store, err := duckdb.Open(t.Context(), duckdb.Config{Path: filepath.Join(dir, "log.duckdb")}, true)
	require.NoError(t, err)
	defer store.Close()
	var names []string
	require.NoError(t, store.ReadRuns(t.Context(), []audit.RunKey{audit.KeyOf("run")}, audit.Range{Through: 100}, func(records []audit.Record) error {
		for _, r := range records {
			names = append(names, r.Name)
		}
		return nil
	}))
	require.Equal(t, []string{semconv.SessionStart, semconv.SessionEnd}, names)
}
