package swarmkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/swarmkit/swarmkit/semconv"
)

// Child is one run of a parallel group.
type Child[T any] struct {
	Spec RunSpec
	Run  func(context.Context) (T, error)
}

// Group describes sub-agents that run at once.
type Group[T any] struct {
	Children []Child[T]
	// MaxConcurrency and Timeout, which is for each child, are unlimited at 0.
	MaxConcurrency int
	Timeout        time.Duration
	// FailFast cancels the other children when one fails.
	FailFast bool
	// Merge, if set, makes one answer of the results, failed ones included. MergePolicy names how.
	Merge       func(context.Context, []Result[T]) (T, error)
	MergePolicy string
}

// GroupResult has the children's results in their order, and what Merge made of them.
type GroupResult[T any] struct {
	Results []Result[T]
	Merged  T
	// Status is completed, partial or failed, as all, some or none of the children completed.
	Status semconv.Status
}

var errSiblingFailed = fmt.Errorf("another child of the group failed: %w", context.Canceled)

// Parallel runs a group and waits for all of it. A child's failure is in its result; the error is
// for the group: it was cancelled, no child succeeded, one failed under FailFast, or Merge failed.
// If a child ends with [ErrPending], so does the group, with nothing merged.
// A child's panic is raised again here once the others have ended.
func Parallel[T any](ctx context.Context, group Group[T]) (GroupResult[T], error) {
	parent, err := nextStep(ctx)
	agents := make([]string, len(group.Children))
	for i, child := range group.Children {
		agents[i], err = child.Spec.Agent, cmp.Or(err, child.Spec.validate())
	}
	if err != nil {
		return GroupResult[T]{}, err
	}
	if group.MaxConcurrency <= 0 {
		group.MaxConcurrency = len(agents)
	}
	mode := "wait_all"
	if group.FailFast {
		mode = "fail_fast"
	}
	s := parent.child(ctx, semconv.Span{Scope: semconv.ScopeParallel}, "parallel:"+parent.run.ID, semconv.PhaseSubagent)
	s.emit(semconv.ParallelRunStart, fields().list("agent_ids", agents).int("max_concurrency", int64(group.MaxConcurrency)).
		float("timeout_seconds", group.timeoutSeconds()).text("cancellation_mode", mode))
	return perform(s, func(ctx context.Context) (out GroupResult[T], err error) {
		out.Results = group.runAll(ctx, s)
		if out.Status, err = group.judge(out.Results); err == nil && group.Merge != nil {
			if err = s.run.interrupted(ctx); err == nil {
				out.Merged, err = group.synthesise(ctx, s, agents, out)
			}
		}
		return out, cmp.Or(s.run.interrupted(ctx), err)
	}, func(e ending, out GroupResult[T]) {
		if e.err == nil {
			e.status = out.Status
			s.update(func() { s.described.Status = out.Status })
		}
		s.emitLast(semconv.ParallelRunEnd, fields().text("status", string(e.status)).failure(e).
			int("duration_ms", e.duration).int("subagent_count", int64(len(agents))))
	})
}

func (g *Group[T]) timeoutSeconds() *float64 {
	if g.Timeout <= 0 {
		return nil
	}
	return new(g.Timeout.Seconds())
}

func (g *Group[T]) runAll(ctx context.Context, s *scope) []Result[T] {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	results := make([]Result[T], len(g.Children))
	var next atomic.Int64
	var panicked atomic.Pointer[string]
	var slots sync.WaitGroup
	for slot := range min(g.MaxConcurrency, len(g.Children)) {
		slots.Go(func() {
			defer func() {
				if value := recover(); value != nil {
					panicked.CompareAndSwap(nil, new(fmt.Sprintf("%v\n\nin a child of swarmkit.Parallel:\n%s", value, debug.Stack())))
					cancel(errSiblingFailed)
				}
			}()
			for i := next.Add(1) - 1; i < int64(len(results)); i = next.Add(1) - 1 {
				if results[i] = g.runOne(ctx, s, g.Children[i], slot); results[i].Err != nil && g.FailFast {
					cancel(errSiblingFailed)
				}
			}
		})
	}
	slots.Wait()
	if value := panicked.Load(); value != nil {
		panic(*value)
	}
	return results
}

func (g *Group[T]) runOne(ctx context.Context, s *scope, child Child[T], slot int) (result Result[T]) {
	spec := child.Spec
	spec.ID = cmp.Or(spec.ID, newID().String())
	about := func() object { return fields().text("child_agent_id", spec.Agent).text("correlation_id", spec.ID) }
	if err := Check(ctx); err != nil {
		result = Result[T]{Agent: spec.Agent, Err: err, Status: endingOf(ctx, err).status}
	} else {
		began := time.Now()
		handoff := s.emit(semconv.ParallelSlotAcquired, about().int("slot_index", int64(slot)).text("task_preview", previewOf(describeValue(spec.Task))))
		defer func() {
			s.emit(semconv.ParallelSlotReleased, about().int("duration_ms", time.Since(began).Milliseconds()))
		}()
		if g.Timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, g.Timeout)
			defer cancel()
		}
		r := s.run.sdk.newRun(ctx, spec)
		r.scope.handoff = handoff
		result = runChild(r, spec, child.Run)
	}
	switch {
	case result.Err == nil, errors.Is(result.Err, ErrPending):
	case result.Status == semconv.StatusTimeout:
		s.emit(semconv.ParallelChildTimeout, about().float("timeout_seconds", g.timeoutSeconds()))
	case result.Status == semconv.StatusCancelled:
		s.emit(semconv.ParallelChildCancelled, about().text("reason", result.Err.Error()))
	default:
		s.emit(semconv.ParallelChildFailed, about().text("error_message", result.Err.Error()))
	}
	return result
}

func (g *Group[T]) judge(results []Result[T]) (semconv.Status, error) {
	status, succeeded := semconv.StatusCompleted, 0
	var errs []error
	for _, result := range results {
		if errors.Is(result.Err, ErrPending) {
			return semconv.StatusPartial, result.Err
		}
		if result.Status != semconv.StatusCompleted {
			status = semconv.StatusPartial
		}
		if result.Err == nil {
			succeeded++
		} else if !errors.Is(result.Err, errSiblingFailed) {
			errs = append(errs, fmt.Errorf("%s: %w", result.Agent, result.Err))
		}
	}
	if len(errs) > 0 && (g.FailFast || succeeded == 0) {
		return semconv.StatusFailed, errors.Join(errs...)
	}
	return status, nil
}

func (g *Group[T]) synthesise(ctx context.Context, s *scope, agents []string, out GroupResult[T]) (T, error) {
	began := time.Now()
	s.setPhase(semconv.PhaseSynthesis)
	defer s.setPhase(semconv.PhaseSubagent)
	s.emit(semconv.SynthesisStart, fields().list("agent_ids", agents).int("result_count", int64(len(out.Results))))
	for _, result := range out.Results {
		var errs []string
		if result.Err != nil {
			errs = []string{result.Err.Error()}
		}
		s.emit(semconv.SynthesisInputCollected, fields().text("child_agent_id", result.Agent).text("status", resultStatus(result.Status)).
			text("summary_preview", previewOf(describeValue(result.Value))).int("tool_calls_made", int64(result.ToolCalls)).list("errors", errs))
	}
	s.emit(semconv.SynthesisMergeStart, fields().list("agent_ids", agents).text("merge_policy_name", g.MergePolicy))
	merged, err := g.Merge(ctx, out.Results)
	status := resultStatus(out.Status)
	if err != nil {
		status = string(endingOf(ctx, err).status)
	}
	s.emit(semconv.SynthesisMergeEnd, fields().text("status", status).text("merged_summary_preview", previewOf(describeValue(merged))))
	s.emit(semconv.SynthesisEnd, fields().text("status", status).int("duration_ms", time.Since(began).Milliseconds()))
	return merged, err
}

// resultStatus is the contract's word for a status in an event about a result.
func resultStatus(status semconv.Status) string {
	if status == semconv.StatusCompleted {
		return "success"
	}
	return string(status)
}
