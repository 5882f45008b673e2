// Package alert decides what in the log is worth a notification, and sees that it is sent.
package alert

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/follow"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/notify"
	"github.com/swarmkit/swarmkit/runtime/workspace"
	"github.com/swarmkit/swarmkit/semconv"
)

const (
	// SendTimeout bounds one attempt.
	SendTimeout = 30 * time.Second
	// longestPause keeps a mistaken Retry-After from silencing a notifier for good.
	longestPause = time.Hour
	// remembered is how many keys of told failures are kept. The copies of one arrive close together.
	remembered = 1024
)

// Channel is one entry of a workspace's notifications.
type Channel struct {
	Name     string
	Events   []string
	Notifier notify.Notifier
	// Report hears of each failure to send. The notification is lost if the error matches
	// [notify.ErrUnacceptable], and else it is tried again.
	Report func(n notify.Notification, err error)
}

// State is what a channel's follower keeps beside its cursor.
type State struct {
	// Outbox holds what has been decided on and not sent, and NotBefore when its receiver wants it.
	Outbox    []notify.Notification `json:"outbox,omitempty"`
	NotBefore int64                 `json:"not_before,omitempty"`
	// Told identifies the latest failures that a notification has covered.
	Told []audit.RunKey `json:"told,omitempty"`
	// StaleThrough is the time up to which runs that were last heard then have been looked at.
	StaleThrough int64 `json:"stale_through,omitempty"`
}

type watcher struct {
	Channel
	store *query.Store
	// staleCheck is when to look for stale runs next.
	staleCheck time.Time
}

// Follower returns the follower that serves a channel. It starts at the head of the log.
func Follower(store *query.Store, channel Channel) follow.Follower[State] {
	// After an outage of the server, live runs need a moment to be heard again.
	w := &watcher{channel, store, time.Now().Add(min(store.Workspace.StaleAfter, time.Minute))}
	return follow.Follower[State]{Name: "notify/" + channel.Name, Handle: w.handle, Due: w.due, Gather: 200 * time.Millisecond, FromHead: true}
}

func (w *watcher) wants(event string) bool { return slices.Contains(w.Events, event) }

func (w *watcher) due(state *State) int64 {
	switch {
	case len(state.Outbox) > 0:
		return 1
	case w.wants(workspace.RunStale):
		return w.staleCheck.UnixNano()
	}
	return 0
}

func (w *watcher) handle(ctx context.Context, round follow.Round, state *State) error {
	var endings []*audit.Record
	for i := range round.Records {
		switch r := &round.Records[i]; {
		case r.Origin == audit.OriginImport:
		case mayFail(r):
			endings = append(endings, r)
		case r.Kind == audit.KindEvent && r.Name != semconv.RunEnded && r.Name != workspace.RunStale && w.wants(r.Name):
			if err := w.noteEvent(ctx, r, state); err != nil {
				return err
			}
		}
	}
	if len(endings) > 0 && w.wants(semconv.RunEnded) {
		if err := w.noteFailures(ctx, endings, state); err != nil {
			return err
		}
	}
	if w.wants(workspace.RunStale) && !time.Now().Before(w.staleCheck) {
		if err := w.noteStale(ctx, state); err != nil {
			return err
		}
		w.staleCheck = time.Now().Add(min(w.store.Workspace.StaleAfter/4, 15*time.Second))
	}
	w.send(ctx, round, state)
	return nil
}

// send works through the outbox. An outage is waited out only once what has been sent is saved,
// so that a crash during it repeats nothing.
func (w *watcher) send(ctx context.Context, round follow.Round, state *State) {
	for unsaved := false; len(state.Outbox) > 0; state.Outbox, unsaved = state.Outbox[1:], true {
		var err error
		if unsaved {
			err = w.attempt(ctx, state)
		} else {
			err = round.Retry(ctx, func() error { return w.attempt(ctx, state) })
		}
		if err != nil {
			return
		}
	}
}

// attempt returns nil when the first notification of the outbox is done with.
func (w *watcher) attempt(ctx context.Context, state *State) error {
	if wait := time.Until(time.Unix(0, state.NotBefore)); wait > 0 {
		return backoff.RetryAfter(wait, errors.New("the receiver has asked for a pause"))
	}
	sending, cancel := context.WithTimeout(ctx, SendTimeout)
	defer cancel()
	err := w.Notifier.Notify(sending, state.Outbox[0])
	if err != nil {
		w.Report(state.Outbox[0], err)
	}
	if later, ok := errors.AsType[*notify.LaterError](err); ok && later.After > 0 {
		wait := min(later.After, longestPause)
		state.NotBefore = time.Now().Add(wait).UnixNano()
		return backoff.RetryAfter(wait, err)
	} else if errors.Is(err, notify.ErrUnacceptable) {
		return nil
	}
	return err
}
