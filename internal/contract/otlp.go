package contract

import (
	"errors"
	"strings"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
)

// otlpSignal says which OTLP request the object at the start of text is, if any.
func otlpSignal(text string) string {
	key := text[rawjson.Space(text, 1):]
	if !strings.HasPrefix(key, `"resource`) {
		return ""
	}
	for _, signal := range []string{"Logs", "Spans", "Metrics"} {
		if strings.HasPrefix(key, `"resource`+signal+`"`) || strings.HasPrefix(key, `"resource_`+strings.ToLower(signal)+`"`) {
			return signal
		}
	}
	return ""
}

// skipOTLP allows for OTLP's JSON, which spends four levels on each level of a value.
func skipOTLP(text string) (int, error) { return rawjson.Skip(text, 0, -4*event.MaxDepth) }

// The decoders' own errors quote the input, which may hold a secret.
var errNotOTLP = errors.New("not a valid OTLP/JSON request: check that ids are hex and that fields have OTLP's types")

func (r *reader) addOTLP(signal, text string) error {
	switch {
	case signal == "Logs":
		logs, err := (&plog.JSONUnmarshaler{}).UnmarshalLogs([]byte(text))
		if err != nil {
			return errNotOTLP
		}
		logs.ResourceLogs().MoveAndAppendTo(r.batch.Logs.ResourceLogs())
		r.hasRecords = false
	case signal == "Metrics":
		return errors.New("OTLP metrics are not stored: send logs or traces")
	case r.options.LogsOnly:
		return errors.New("OTLP traces are not taken here: send them to /v1/traces on the OTLP port")
	default:
		traces, err := (&ptrace.JSONUnmarshaler{}).UnmarshalTraces([]byte(text))
		if err != nil {
			return errNotOTLP
		}
		traces.ResourceSpans().MoveAndAppendTo(r.batch.Traces.ResourceSpans())
	}
	return nil
}
