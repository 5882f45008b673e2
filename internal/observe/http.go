package observe

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/contract"
	"github.com/swarmkit/swarmkit/runtime/event"
)

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	plain, err := contract.Decode(r.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(http.MaxBytesReader(w, io.NopCloser(plain), event.MaxRequestBytes))
}

type message interface {
	UnmarshalProto([]byte) error
	UnmarshalJSON([]byte) error
}

// overHTTP serves a signal's OTLP/HTTP path.
func overHTTP[Request message, Response any](newRequest func() Request, export func(context.Context, Request) (Response, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := newRequest()
		unmarshal, kind, success := request.UnmarshalProto, "application/x-protobuf", ""
		if strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
			unmarshal, kind, success = request.UnmarshalJSON, "application/json", "{}"
		}
		body, err := readBody(w, r)
		if err == nil {
			err = unmarshal(body)
		}
		if err != nil {
			http.Error(w, "the body is not OTLP, or is larger than 64 MiB", http.StatusBadRequest)
		} else if _, err := export(r.Context(), request); status.Code(err) == codes.InvalidArgument {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			w.Header().Set("Content-Type", kind)
			_, _ = io.WriteString(w, success) // the sender has gone
		}
	}
}

// serveEvents takes the contract's JSON.
func (r *logsRelay) serveEvents(w http.ResponseWriter, request *http.Request) {
	body, err := readBody(w, request)
	if err != nil {
		api.WriteError(w, api.Invalid("the body could not be read: %v", err))
		return
	}
	answer := struct {
		Accepted int                `json:"accepted"`
		Rejected []contract.Problem `json:"rejected"`
	}{Rejected: []contract.Problem{}}
	query := request.URL.Query()
	for batch := range contract.Parse(string(body), contract.Options{Service: query.Get("service"), Environment: query.Get("environment"), LogsOnly: true}) {
		if _, err := r.Export(request.Context(), plogotlp.NewExportRequestFromLogs(batch.Logs)); err != nil {
			api.WriteError(w, api.Errorf(http.StatusServiceUnavailable, "the events could not be stored: %v", err))
			return
		}
		answer.Accepted, answer.Rejected = answer.Accepted+batch.Logs.LogRecordCount(), append(answer.Rejected, batch.Problems...)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // the sender has gone
}
