package receiver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"unsafe"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.uber.org/zap"

	"github.com/swarmkit/swarmkit/internal/contract"
)

// maxListed bounds the rejections that one answer lists.
const maxListed = 1000

type answer struct {
	Accepted int                `json:"accepted"`
	Rejected []contract.Problem `json:"rejected"`
	// Unlisted counts the rejections past maxListed.
	Unlisted int    `json:"rejected_unlisted,omitempty"`
	Error    string `json:"error,omitempty"`
}

func (r *eventReceiver) serveEvents(w http.ResponseWriter, request *http.Request) {
	a := answer{Rejected: []contract.Problem{}}
	status := r.take(w, request, &a)
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	} else {
		for _, t := range r.tallies {
			t.CountRejected(len(a.Rejected) + a.Unlisted)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(a) // a sender that has left sends again
}

// take passes the request's events on, fills in the answer and returns its status.
func (r *eventReceiver) take(w http.ResponseWriter, request *http.Request, a *answer) int {
	// A web page cannot send either type without asking first, and nothing answers that question.
	if kind, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type")); kind != "application/x-ndjson" && kind != "application/json" {
		a.Error = "Content-Type must be application/x-ndjson or application/json"
		return http.StatusUnsupportedMediaType
	}
	limit := r.config.HTTP.MaxRequestBodySize
	body, err := readBody(w, request, limit)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		a.Error = fmt.Sprintf("the request is larger than the limit of %g MiB after decompression; nothing was stored: send it in parts", float64(limit)/(1<<20))
		return http.StatusRequestEntityTooLarge
	} else if err != nil {
		a.Error = "nothing was stored, because the body could not be read: " + err.Error()
		return http.StatusBadRequest
	}

	query := request.URL.Query()
	for batch := range contract.Parse(body, contract.Options{Service: query.Get("service"), Environment: query.Get("environment"), LogsOnly: true}) {
		listed := min(len(batch.Problems), maxListed-len(a.Rejected))
		a.Rejected, a.Unlisted = append(a.Rejected, batch.Problems[:listed]...), a.Unlisted+len(batch.Problems)-listed
		count := batch.Logs.LogRecordCount()
		if err := r.consume(request.Context(), batch.Logs, count); consumererror.IsPermanent(err) {
			a.Error = "the events were refused, and sending them again will not help; the server's log has the cause"
			return http.StatusBadRequest
		} else if err != nil {
			a.Error = "the events could not be stored now: send the whole request again; copies are recognised"
			return http.StatusServiceUnavailable
		}
		a.Accepted += count
	}
	if a.Accepted == 0 && len(a.Rejected) > 0 {
		return http.StatusBadRequest
	}
	return http.StatusOK
}

// readBody reads all of the body first, so that a request which is too large or cut off stores nothing.
func readBody(w http.ResponseWriter, request *http.Request, limit int64) (string, error) {
	if request.ContentLength > limit {
		return "", &http.MaxBytesError{Limit: limit}
	}
	text, err := contract.Decode(request.Body)
	if err != nil {
		return "", err
	}
	var body bytes.Buffer
	// Memory is promised only as far as a modest batch; past that it follows the bytes that come.
	body.Grow(int(min(max(request.ContentLength, 0), 4<<20)) + bytes.MinRead)
	_, err = body.ReadFrom(http.MaxBytesReader(w, io.NopCloser(text), limit))
	return unsafe.String(unsafe.SliceData(body.Bytes()), body.Len()), err
}

func (r *eventReceiver) consume(ctx context.Context, logs plog.Logs, count int) error {
	if count == 0 {
		return nil
	}
	ctx = r.report.StartLogsOp(ctx)
	err := r.next.ConsumeLogs(ctx, logs)
	r.report.EndLogsOp(ctx, "json", count, err)
	if err != nil {
		// The cause may name a store or quote data, so it is not for the sender.
		r.settings.Logger.Warn("Events were refused", zap.Int("events", count), zap.Error(err))
	}
	return err
}
