package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/choose"
	"github.com/swarmkit/swarmkit/runtime/model/scripted"
	"github.com/swarmkit/swarmkit/runtime/price"
	"github.com/swarmkit/swarmkit/runtime/workspace"
	"github.com/swarmkit/swarmkit/semconv"
)

// Options adjust one execution of a run.
type Options struct {
	// NoWait ends the execution when a person has to answer, instead of waiting.
	NoWait bool
	// Waiting is told of a review that has no answer yet, and Answered of the answer to a verdict's.
	Waiting  func(reviewID string)
	Answered func(agent string, answer swarmkit.Answer)
	// SDK is added to the options with which the SDK is opened.
	SDK []swarmkit.Option
}

// Result is how an agent's run ended.
type Result struct {
	Status     semconv.Status `json:"status"`
	StopReason string         `json:"stop_reason"`
	// Output is the agent's answer. It is not redacted.
	Output string `json:"output"`
	Error  string `json:"error,omitempty"`
}

// Waiting reports whether the run ended to wait for a person.
func (r Result) Waiting() bool { return r.StopReason == semconv.StopApprovalRequired }

// Engine executes one run.
type Engine struct {
	options    Options
	workspace  *workspace.Workspace
	checkpoint *Checkpoint
	sdk        *swarmkit.SDK
	prices     *price.Table
	root       *agent
	models     map[workspace.Model]model.Provider
	skills     map[string]*tool
	servers    map[string]*mcpServer

	// lent holds each credential that a skill is given, and what replaces it in any skill's result.
	lent []string

	// mu guards the spending of the runs.
	mu sync.Mutex
}

// agent is an [Agent] with its model and tools.
type agent struct {
	*Agent
	role     string
	provider model.Provider
	tools    map[string]*tool
	offered  []model.Tool
	children map[string]*agent
}

// Open finds the models, credentials and MCP tools that a run needs. It takes no step.
func Open(ctx context.Context, ws *workspace.Workspace, checkpoint *Checkpoint, options Options) (*Engine, error) {
	e := &Engine{
		options: options, workspace: ws, checkpoint: checkpoint,
		models: map[workspace.Model]model.Provider{}, skills: map[string]*tool{}, servers: map[string]*mcpServer{},
	}
	var err error
	if e.prices, err = ws.Prices(); err == nil {
		e.root, err = e.newAgent(ctx, &checkpoint.Topology.Root, ws.Model, false)
	}
	if err == nil {
		e.root.role = swarmkit.RoleRoot
		e.sdk, err = swarmkit.Open(append(slices.Clip(options.SDK), swarmkit.WithWorkspace(ws))...)
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *Engine) newAgent(ctx context.Context, spec *Agent, inherited workspace.Model, budgeted bool) (a *agent, err error) {
	a = &agent{Agent: spec, role: swarmkit.RoleWorker, tools: map[string]*tool{}, children: map[string]*agent{}}
	own := spec.Model
	own.Script, own.FallbackScript = e.checkpoint.Topology.path(own.Script), e.checkpoint.Topology.path(own.FallbackScript)
	section := inherited.With(own)
	if a.provider, err = e.model(ctx, spec.ID, section); err != nil {
		return nil, fmt.Errorf("%s: %w", spec.ID, err)
	}
	budgeted = budgeted || spec.Limits.MaxCostUSD != nil
	if _, _, priced := e.prices.Cost(a.provider.Name(), a.provider.Model(), time.Now(), semconv.Usage{}); budgeted && !priced && a.provider.Name() != scripted.Name {
		return nil, fmt.Errorf("%s: max_cost_usd cannot be kept, because %s has no price: add it to pricing.models in workspace.yaml", spec.ID, a.provider.Model())
	}
	for _, name := range spec.Skills {
		if e.skills[name] == nil {
			if e.skills[name], err = e.newSkill(ctx, name, e.checkpoint.Topology.Skills[name]); err != nil {
				return nil, fmt.Errorf("skills.%s: %w", name, err)
			}
		}
		a.offer(e.skills[name])
	}
	for i := range spec.Children {
		if a.children[spec.Children[i].ID], err = e.newAgent(ctx, &spec.Children[i], section, budgeted); err != nil {
			return nil, err
		}
	}
	if len(spec.Children) > 0 {
		a.role = swarmkit.RoleLeader
		delegation, err := newDelegation(spec.Children)
		if err != nil {
			return nil, err
		}
		a.offer(delegation)
	}
	return a, nil
}

func (a *agent) offer(t *tool) {
	a.tools[t.name] = t
	a.offered = append(a.offered, model.Tool{Name: t.name, Description: t.Description, Schema: t.parameters.text})
}

// model returns an agent's provider. An agent that began on its fallback script stays on it, so that
// resuming a demonstration spends nobody's key; one that began on a model never falls back.
func (e *Engine) model(ctx context.Context, agent string, section workspace.Model) (model.Provider, error) {
	key, onScript := "scripted/"+agent, e.checkpoint.Scripted
	began := e.checkpoint.get(key, &onScript)
	if script := cmp.Or(section.Script, section.FallbackScript); onScript && script == "" {
		return nil, errors.New("model.fallback_script is not set")
	} else if onScript {
		section = workspace.Model{Script: script}
	} else if began {
		section.FallbackScript = ""
	}
	provider, err := e.provider(ctx, section)
	if err == nil && !began {
		err = e.checkpoint.put(key, provider.Name() == scripted.Name)
	}
	return provider, err
}

// provider opens each model once. The section has inherited all it is going to.
func (e *Engine) provider(ctx context.Context, section workspace.Model) (_ model.Provider, err error) {
	if e.models[section] == nil {
		ws := *e.workspace
		ws.Model = section
		provider, err := choose.Provider(ctx, &ws, workspace.Model{})
		if err != nil {
			return nil, err
		}
		e.models[section] = provider
	}
	return e.models[section], nil
}

// Scripted reports whether a script answers for any agent.
func (e *Engine) Scripted() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(e.models)), func(p model.Provider) bool { return p.Name() == scripted.Name })
}

// SDK returns the SDK through which the run is recorded.
func (e *Engine) SDK() *swarmkit.SDK { return e.sdk }

// identityKey holds the trace and session of the run's first execution.
const identityKey = "identity"

// Run executes the run until it is done, stopped or waiting, and reports whether it is done. If it
// is not, its checkpoint can be resumed.
func (e *Engine) Run(ctx context.Context) (result Result, done bool) {
	c := e.checkpoint
	r := e.newRun(nil, e.root, c.RunID, cmp.Or(c.Input, "Begin."))
	var identity swarmkit.RunInfo
	resumed := c.get(identityKey, &identity)
	spec := r.spec()
	spec.Topology, spec.Trigger, spec.TraceID, spec.SessionID = c.Topology.Name, c.Trigger, identity.TraceID, identity.SessionID
	if resumed {
		spec.Trigger = "resume"
	}
	err := e.sdk.Run(ctx, spec, func(ctx context.Context) (err error) {
		if identity, _ := swarmkit.Current(ctx); !resumed {
			if err := c.put(identityKey, identity); err != nil {
				return err
			}
		}
		_, err = r.execute(ctx)
		if resumed { // the SDK knows only this execution's cost
			err = cmp.Or(err, swarmkit.Annotate(ctx, swarmkit.Fields{"total_cost_usd": r.spent.total()}))
		}
		return err
	})
	if result, done = r.result(); done {
		return result, true
	}
	switch {
	case errors.Is(err, swarmkit.ErrPending):
		return Result{Status: semconv.StatusPartial, StopReason: semconv.StopApprovalRequired}, false
	case isCancellation(err) || ctx.Err() != nil:
		return Result{Status: semconv.StatusCancelled, StopReason: "cancelled", Error: err.Error()}, false
	}
	return Result{Status: semconv.StatusFailed, StopReason: "error", Error: err.Error()}, false
}

func isCancellation(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, swarmkit.ErrStopped) || errors.Is(err, swarmkit.ErrClosed)
}

// Close ends the MCP sessions and closes the SDK.
func (e *Engine) Close() error {
	for _, server := range e.servers {
		_ = server.session.Close() // how a server exits is no part of the run
	}
	if e.sdk == nil {
		return nil
	}
	return e.sdk.Close()
}

// environment is this process's without the secrets that swarmkit knows of, plus those that refs
// asks for.
func (e *Engine) environment(refs map[string]string) ([]string, error) {
	secret := map[string]bool{"ANTHROPIC_API_KEY": true, "OPENAI_API_KEY": true, "SWARMKIT_TOKEN": true}
	for _, credential := range e.workspace.Credentials {
		secret[credential.Env] = true
	}
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return secret[name]
	})
	for name, ref := range refs {
		value, err := e.lend(ref)
		if err != nil {
			return nil, fmt.Errorf("env_refs.%s: %w", name, err)
		}
		env = append(env, name+"="+value)
	}
	return append(env, workspace.EnvVar+"="+e.workspace.Dir), nil
}

func (e *Engine) lend(ref string) (string, error) {
	secret, err := e.workspace.Secret(ref)
	if secret != "" {
		e.lent = append(e.lent, secret, "[REDACTED:credential]")
	}
	return secret, err
}

func (e *Engine) strike(text string) string { return strings.NewReplacer(e.lent...).Replace(text) }

// idOf returns the id of a step's child run, review or files: the same in every execution.
func idOf(key string) string { return uuid.NewSHA1(uuid.NameSpaceOID, []byte(key)).String() }
