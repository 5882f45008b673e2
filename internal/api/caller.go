// Package api carries typed calls between a command and the process that has the store.
//
// Each call is a POST of JSON to /v1/NAME. The same handlers serve the owner's socket, the
// network, and a command that has opened the store itself.
package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// Permission is a set of things that a caller may do.
type Permission uint8

// The permissions.
const (
	// Write sends telemetry, and asks for reviews and stops of its runs.
	Write Permission = 1 << iota
	Read
	// Control answers reviews, stops runs and changes the server.
	Control

	All = Write | Read | Control
)

func (p Permission) String() string {
	var names []string
	for i, name := range []string{"write", "read", "control"} {
		if p&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// Caller is who makes a request, as the listener established. A request's body never says.
type Caller struct {
	Name string
	May  Permission
}

type callerKey struct{}

// WithCaller returns a context for the caller's requests.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns the caller. Without one, nothing is permitted.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// Error is a call's failure, as the server reported it.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an error with an HTTP status.
func Errorf(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...)}
}

// Invalid returns the error for a request that is at fault.
func Invalid(format string, args ...any) error { return Errorf(http.StatusBadRequest, format, args...) }

// HasStatus reports whether err is an [Error] with that status.
func HasStatus(err error, status int) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == status
}
