package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"go.uber.org/zap"

	"github.com/swarmkit/swarmkit/internal/alert"
	"github.com/swarmkit/swarmkit/internal/follow"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/notify"
	_ "github.com/swarmkit/swarmkit/notify/pagerduty" // the plugin that every build has
)

// unusable stands in for a notifier that a command cannot make, most often for want of a secret that
// only the server has. What it should send waits for an owner that can.
type unusable struct{ err error }

func (u unusable) Notify(context.Context, notify.Notification) error { return u.err }

func (n *Node) startNotifying(context.Context) error {
	out := os.Stderr
	if n.Server {
		out = os.Stdout
	}
	for i, name := range n.Workspace.NotificationNames() {
		entry := n.Workspace.Notifications[i]
		notifier, err := notify.New(n.Workspace, entry, out)
		if err != nil && n.Server {
			return fmt.Errorf("notifications[%d]: %w", i, err)
		} else if err != nil {
			notifier = unusable{err}
		}
		events, err := entry.Events()
		if err != nil {
			return err
		}
		channel := alert.Channel{Name: name, Events: events, Notifier: notifier, Report: n.reportUnsent(name)}
		if err := follow.Start(n.Followers, alert.Follower(n.Query, channel)); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) reportUnsent(name string) func(notify.Notification, error) {
	var once sync.Once
	return func(unsent notify.Notification, err error) {
		why, lost := n.Redactor.Text(err.Error()), errors.Is(err, notify.ErrUnacceptable)
		switch {
		case n.Server && lost: // the follower reports an outage itself
			n.Logger.Warn("A notification is lost", zap.String("notifier", name), zap.String("title", unsent.Title), zap.String("error", why))
		case lost:
			fmt.Fprintln(os.Stderr, term.Line("swarmkit: a notification by "+name+" is lost: "+why))
		case !n.Server:
			once.Do(func() {
				fmt.Fprintln(os.Stderr, term.Line("swarmkit: a notification by "+name+" is kept for later: "+why))
			})
		}
	}
}
