package node

import (
	"context"
	"net/http"
	"os"
	"sync"
	"syscall"

	"go.uber.org/zap"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/trigger"
	"github.com/swarmkit/swarmkit/semconv"
)

// FireTrigger starts a trigger's run. Shutdown ends the server as SIGTERM does.
var (
	FireTrigger = api.Define(&Routes, "trigger/fire", api.Control, (*Node).fireTrigger)
	Shutdown    = api.Define(&Routes, "shutdown", api.Control, (*Node).shutdown)
)

// ErrNoServer is the answer of an owner that is only a command.
var ErrNoServer = api.Errorf(http.StatusConflict, "no server is running for the workspace; `swarmkit serve` starts one")

func (n *Node) startTriggers(context.Context) error {
	if !n.Server {
		return nil
	}
	n.triggers = trigger.New(n.Workspace, trigger.Server{Log: n.Log, API: n.API, Go: n.Go, GoAlone: n.GoAlone, Missed: n.triggerMissed})
	return n.triggers.Start()
}

func (n *Node) triggerMissed(id, kind string, why error) {
	n.Logger.Warn("A trigger started no run", zap.String("trigger", id), zap.String("reason", n.Redactor.Text(why.Error())))
	payload := map[string]string{"trigger_source": kind + ":" + id, "reason": why.Error()}
	if _, err := n.Record(n.life, Note{Origin: audit.OriginSystem, Name: semconv.TriggerMissed, Payload: payload}); err != nil {
		n.Logger.Warn("That could not be recorded", zap.Error(err))
	}
}

func (n *Node) fireTrigger(ctx context.Context, firing trigger.Firing) (trigger.Fired, error) {
	if !n.Server {
		return trigger.Fired{}, ErrNoServer
	}
	return n.triggers.Fire(ctx, "manual by "+api.CallerOf(ctx).Name, firing)
}

// terminate signals once, because a second signal would skip the draining.
var terminate = sync.OnceValue(func() error { return syscall.Kill(os.Getpid(), syscall.SIGTERM) })

func (n *Node) shutdown(context.Context, struct{}) (struct{}, error) {
	if !n.Server {
		return struct{}{}, ErrNoServer
	}
	return struct{}{}, terminate()
}
