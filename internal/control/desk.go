// Package control takes people's answers and stops, and hands them to the agents that wait.
//
// All that decides is in the log. What is in memory only says whom to wake, so a restart or a
// second server changes no result.
package control

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/google/uuid"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
)

// Routes holds the calls that a [Desk] serves.
var Routes api.Routes[*Desk]

// Entry is an event that the server itself writes.
type Entry struct {
	Origin audit.Origin
	Name   string
	// ID is random if it is zero. Of two entries with one id in one run, only the first is stored.
	ID uuid.UUID
	// NotBefore dates the entry after an event whose sender's clock may be ahead.
	NotBefore int64
	Envelope  event.Envelope
	// Payload is encoded as JSON, and masked.
	Payload any
}

// Settings is what a desk works with.
type Settings struct {
	Log      *audit.Log
	Query    *query.Store
	Redactor *redact.Redactor
	// Record stores an entry. It returns its position, or zero if the log has its id already.
	Record func(context.Context, Entry) (int64, error)
	// Report hears of trouble in background work, which goes on trying.
	Report func(error)
}

// Desk serves review and stop for one log. [Desk.Watch] and [Desk.ExpireOverdue] must be running.
type Desk struct {
	Settings
	board
	// asked gets a signal when a review with a deadline has been requested.
	asked chan struct{}
}

// NewDesk returns a desk.
func NewDesk(settings Settings) *Desk {
	return &Desk{Settings: settings, board: newBoard(), asked: make(chan struct{}, 1)}
}

// onlyID returns the id of an event that may be stored once, whoever writes it. No sender can
// predict it, and so none can take its place.
func (d *Desk) onlyID(purpose, subject string) uuid.UUID {
	digest := d.Log.Derive(purpose, subject)
	return event.HashID(digest[:])
}

// persist repeats background work until it succeeds or ctx ends.
func (d *Desk) persist(ctx context.Context, work func() error) {
	_, _ = backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, work() }, // it fails only with ctx
		backoff.WithMaxElapsedTime(0), backoff.WithNotify(func(err error, _ time.Duration) { d.Report(err) }))
}
