package node

import (
	"context"
	"errors"
	"net/http"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/intake"
	"github.com/swarmkit/swarmkit/semconv"
)

// ImportLogs and ImportTraces store OTLP protobuf as history: with the origin "import".
var (
	ImportLogs   = api.Define(&Routes, "import/logs", api.Write, (*Node).importLogs)
	ImportTraces = api.Define(&Routes, "import/traces", api.Write, (*Node).importTraces)
)

// Stored says what became of a request's records.
type Stored struct {
	Stored     int `json:"stored"`
	Duplicates int `json:"duplicates"`
	// Rejected holds the reason for each that was replaced by an event_rejected record.
	Rejected []string `json:"rejected,omitempty"`
}

// ConsumeLogs stores telemetry, and returns once it is durable.
func (n *Node) ConsumeLogs(ctx context.Context, logs plog.Logs) error {
	_, err := n.store(ctx, n.intake.Logs(logs, audit.OriginTelemetry))
	return err
}

// ConsumeTraces stores telemetry, and returns once it is durable.
func (n *Node) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	_, err := n.store(ctx, n.intake.Traces(traces, audit.OriginTelemetry))
	return err
}

// ConsumePlain stores an OTLP protobuf request that holds nothing but events, as [intake.Plain] has
// it. It reports false, having stored nothing, for any other.
func (n *Node) ConsumePlain(ctx context.Context, signal intake.Signal, request []byte) (plain bool, err error) {
	var records []audit.Record
	n.decoding.Take(func() { records, plain = n.intake.Plain(signal, request, audit.OriginTelemetry) })
	if plain {
		_, err = n.store(ctx, records)
	}
	return plain, err
}

func (n *Node) store(ctx context.Context, records []audit.Record) (int, error) {
	n.Index.Pace(ctx)
	stored, err := n.Log.Append(ctx, records)
	if errors.Is(err, audit.ErrInvalid) {
		err = consumererror.NewPermanent(err)
	} else if err == nil {
		n.countRejected(records)
	}
	return stored, err
}

func (n *Node) importLogs(ctx context.Context, body api.Bytes) (Stored, error) {
	if records, plain := n.intake.Plain(intake.LogsSignal, body, audit.OriginImport); plain {
		return n.storeImport(ctx, records)
	}
	logs, err := new(plog.ProtoUnmarshaler).UnmarshalLogs(body)
	if err != nil {
		return Stored{}, api.Invalid("the body is not OTLP logs: %v", err)
	}
	return n.storeImport(ctx, n.intake.Logs(logs, audit.OriginImport))
}

func (n *Node) importTraces(ctx context.Context, body api.Bytes) (Stored, error) {
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
	if err != nil {
		return Stored{}, api.Invalid("the body is not OTLP traces: %v", err)
	}
	return n.storeImport(ctx, n.intake.Traces(traces, audit.OriginImport))
}

func (n *Node) storeImport(ctx context.Context, records []audit.Record) (result Stored, err error) {
	if result.Stored, err = n.store(ctx, records); consumererror.IsPermanent(err) {
		return result, api.Invalid("%v", err)
	} else if err != nil {
		return result, api.Errorf(http.StatusServiceUnavailable, "the store cannot write: %v", err)
	}
	result.Duplicates = len(records) - result.Stored
	for i := range records {
		if records[i].Name == semconv.EventRejected {
			result.Rejected = append(result.Rejected, gjson.Get(records[i].Payload, "reason").Str)
		}
	}
	return result, nil
}
