package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/swarmkit/swarmkit/runtime/event"
)

// Prefix starts every call's path.
const Prefix = "/v1/"

// Routes is a table of calls that an S serves. Each call is defined beside its implementation.
type Routes[S any] struct{ routes []route[S] }

type route[S any] struct {
	name  string
	need  Permission
	serve func(S, http.ResponseWriter, *http.Request) error
}

// Mount serves the calls on mux.
func (t *Routes[S]) Mount(mux *http.ServeMux, server S) {
	for _, route := range t.routes {
		mux.HandleFunc("POST "+Prefix+route.name, func(w http.ResponseWriter, r *http.Request) {
			err := Authorize(CallerOf(r.Context()), route.need)
			if err == nil {
				r.Body = http.MaxBytesReader(w, r.Body, 2*event.MaxRequestBytes)
				err = route.serve(server, w, r)
			}
			if err != nil {
				WriteError(w, err)
			}
		})
	}
}

// Authorize returns an error unless the caller has the permission.
func Authorize(caller Caller, need Permission) error {
	switch {
	case caller.May&need == need:
		return nil
	case caller.Name == "":
		return Errorf(http.StatusUnauthorized, "this needs a token with the %s permission: see `swarmkit token create --help`", need)
	}
	return Errorf(http.StatusForbidden, "%s lacks the %s permission", caller.Name, need&^caller.May)
}

// WriteError answers a request with an error.
func WriteError(w http.ResponseWriter, err error) {
	reported := &Error{http.StatusInternalServerError, err.Error()}
	if known, ok := errors.AsType[*Error](err); ok {
		reported.Status = known.Status
	} else if errors.Is(err, context.Canceled) {
		reported.Status = http.StatusServiceUnavailable // the server is stopping, or nobody is left to hear
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reported.Status)
	_ = json.NewEncoder(w).Encode(reported) // the caller has gone
}

// Bytes is a request that is sent as it is, not as JSON, or an answer that is not decoded.
type Bytes []byte

func decode[Req any](r *http.Request) (req Req, err error) {
	if raw, ok := any(&req).(*Bytes); ok {
		*raw, err = io.ReadAll(r.Body)
	} else if err = json.NewDecoder(r.Body).Decode(&req); errors.Is(err, io.EOF) {
		err = nil
	}
	if err != nil {
		return req, Invalid("the request cannot be read: %v", err)
	}
	return req, nil
}

// Endpoint is a call with one answer. A client may repeat it, so it must be harmless twice.
type Endpoint[Req, Resp any] struct{ name string }

// Define adds a call to a table.
func Define[S, Req, Resp any](t *Routes[S], name string, need Permission, serve func(S, context.Context, Req) (Resp, error)) Endpoint[Req, Resp] {
	t.routes = append(t.routes, route[S]{name, need, func(server S, w http.ResponseWriter, r *http.Request) error {
		req, err := decode[Req](r)
		if err != nil {
			return err
		}
		resp, err := serve(server, r.Context(), req)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false) // so that a command can print parts of the answer as they are
		return encoder.Encode(resp)  // it writes nothing unless it has encoded all
	}})
	return Endpoint[Req, Resp]{name}
}

// Stream is a call whose answer is JSON lines, as many as there are.
type Stream[Req any] struct{ name string }

// The last line of a stream says whether it is whole.
const (
	endLine     = `{"end":true}`
	errorPrefix = `{"error":`
)

// Lines is where a stream's lines go.
type Lines struct {
	w       http.ResponseWriter
	started bool
}

// hold writes lines that may wait for the end of the response.
func (l *Lines) hold(lines []byte) (int, error) {
	if !l.started {
		l.started = true
		l.w.Header().Set("Content-Type", "application/x-ndjson")
	}
	return l.w.Write(lines)
}

// Write sends whole lines at once.
func (l *Lines) Write(lines []byte) (int, error) {
	n, err := l.hold(lines)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(l.w).Flush()
}

// Send sends a value as a line. Its first key must not be "error" or "end".
func (l *Lines) Send(value any) error { return json.NewEncoder(l).Encode(value) }

// DefineStream adds a streaming call to a table.
func DefineStream[S, Req any](t *Routes[S], name string, need Permission, serve func(S, context.Context, Req, *Lines) error) Stream[Req] {
	t.routes = append(t.routes, route[S]{name, need, func(server S, w http.ResponseWriter, r *http.Request) error {
		req, err := decode[Req](r)
		if err != nil {
			return err
		}
		// Only once the body is drained does the server notice a caller that leaves.
		_, _ = io.Copy(io.Discard, r.Body)
		lines := &Lines{w: w}
		switch err := serve(server, r.Context(), req, lines); {
		case err == nil:
			_, _ = lines.hold([]byte(endLine + "\n")) // the caller has gone
		case !lines.started:
			return err
		case r.Context().Err() == nil:
			_ = lines.Send(&Error{Message: err.Error()})
		}
		return nil
	}})
	return Stream[Req]{name}
}
