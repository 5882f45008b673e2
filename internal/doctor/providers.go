package doctor

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/swarmkit/swarmkit/notify"
	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/choose"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Providers checks that the workspace's credentials, notifiers and model provider can be set up in
// this process. It calls no model.
func Providers(ctx context.Context, ws *workspace.Workspace) (r Report) {
	for _, name := range slices.Sorted(maps.Keys(ws.Credentials)) {
		if _, err := ws.Secret(name); err != nil {
			r.Add(CheckProviders, Problem, "Set it where swarmkit runs.", "%v", err)
		}
	}
	// A missing credential would be reported again by its notifier.
	if len(r) == 0 {
		for i, entry := range ws.Notifications {
			if _, err := notify.New(ws, entry, io.Discard); err != nil {
				r.Add(CheckProviders, Problem, "Correct that in workspace.yaml: a server does not start with it.", "notifications[%d]: %v", i, err)
			}
		}
	}
	provider, err := choose.Provider(ctx, ws, workspace.Model{})
	if _, unset := errors.AsType[*model.NotConfiguredError](err); unset {
		r.Add(CheckProviders, OK, "", "no model is set up; recording needs none")
	} else if err != nil {
		// The environment's settings may be meant for another program.
		level := Note
		if ws.Model != (workspace.Model{}) {
			level = Problem
		}
		r.Add(CheckProviders, level, "Only `ask` and `run` need a model.", "%v", err)
	} else {
		r.Add(CheckProviders, OK, "", "the model provider is %s; it was not called", provider.Name())
	}
	return r
}
