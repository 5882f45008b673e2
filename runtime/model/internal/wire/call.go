// Package wire is what the HTTP providers share: one guarded request, its errors, and the assembly
// of a streamed answer.
package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/semconv"
)

// A redirect would be a second request, to an address that the key was not meant for.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Call is one request to a model server. The SDKs use it as their HTTP client, so a refusal is read
// here, once, and their own errors, which carry the request and its key, never reach a caller.
type Call struct {
	ctx      context.Context // the caller's
	provider string
	key      string
	silence  time.Duration
	watchdog *time.Timer
	bounded  context.Context // also ends on silence
	cancel   context.CancelFunc
	failure  *model.Error
}

// Begin starts a call, and returns the context to make it with. Call End when it is over.
func Begin(ctx context.Context, provider string, endpoint model.Endpoint) (context.Context, *Call) {
	c := &Call{ctx: ctx, provider: provider, key: endpoint.APIKey, silence: cmp.Or(endpoint.Silence, 10*time.Minute)}
	c.bounded, c.cancel = context.WithCancel(ctx)
	c.watchdog = time.AfterFunc(c.silence, c.cancel)
	return c.bounded, c
}

// End releases the call's connection and timer.
func (c *Call) End() {
	c.watchdog.Stop()
	c.cancel()
}

// Do sends the request. Anything but the answer that was asked for is an error.
func (c *Call) Do(request *http.Request) (*http.Response, error) {
	response, err := client.Do(request)
	if err != nil {
		c.failure = &model.Error{Code: model.CodeConnection, Message: err.Error(), Retryable: passing(err)}
		return nil, c.failure
	}
	kind, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	switch {
	case response.StatusCode != http.StatusOK:
		c.failure = refusal(response)
	case kind == "text/html" || kind == "application/json" && request.Method == http.MethodPost:
		c.failure = &model.Error{Code: model.CodeBadReply, Message: fmt.Sprintf("%s answered with %s; check the base URL", request.URL.Redacted(), kind)}
	default:
		response.Body = watched{response.Body, c}
		return response, nil
	}
	_ = response.Body.Close()
	return nil, c.failure
}

// passing reports whether a network failure may be gone on a later try. A bad certificate or an
// unknown host will not be.
func passing(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		// net/http exports no type for these.
		strings.Contains(err.Error(), "http2:") || strings.Contains(err.Error(), "stream error") ||
		strings.Contains(err.Error(), "idle connection") || strings.Contains(err.Error(), "handshake timeout")
}

// watched is a body that holds off the watchdog while bytes come, and notes a broken connection.
type watched struct {
	io.ReadCloser
	call *Call
}

func (w watched) Read(p []byte) (int, error) {
	w.call.watchdog.Reset(w.call.silence)
	n, err := w.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.call.failure = CutShort()
	}
	return n, err
}

// CutShort is the failure of a stream that ended before the answer did.
func CutShort() *model.Error {
	return &model.Error{Code: model.CodeCutShort, Message: "the stream ended before the answer did", Retryable: true}
}

// Fail turns what went wrong into the error that the caller sees.
func (c *Call) Fail(err error, usage *semconv.Usage) error {
	failure, typed := errors.AsType[*model.Error](err)
	switch {
	case c.ctx.Err() != nil:
		failure = Cancelled(c.ctx, c.provider)
	case c.bounded.Err() != nil:
		failure = &model.Error{Code: model.CodeConnection, Message: "the server sent nothing for " + c.silence.String(), Retryable: true}
	case typed:
	case c.failure != nil:
		failure = c.failure
	default:
		failure = &model.Error{Code: model.CodeBadReply, Message: err.Error()}
	}
	failure.Provider, failure.Usage = c.provider, usage
	failure.Code, failure.Message = c.clean(failure.Code), c.clean(failure.Message)
	return failure
}

// Cancelled is the failure of a call whose context has ended.
func Cancelled(ctx context.Context, provider string) *model.Error {
	cause := context.Cause(ctx)
	return &model.Error{Provider: provider, Code: model.CodeCancelled, Message: cause.Error(), Cause: errors.Join(ctx.Err(), cause)}
}

// clean makes a server's words fit to show. Some servers quote the key that they refuse.
func (c *Call) clean(text string) string {
	if c.key != "" {
		text = strings.ReplaceAll(text, c.key, "[API key]")
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return fmt.Sprintf("%.500s", strings.Join(words, " "))
}
