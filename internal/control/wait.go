package control

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/gate"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/semconv"
)

// These calls are open to any sender, so they take whole ids only, and tell of nothing else.
var (
	_ = api.Define(&Routes, gate.AwaitAnswer.Name(), api.Write, (*Desk).awaitAnswer)
	_ = api.Define(&Routes, gate.AwaitStop.Name(), api.Write, (*Desk).awaitStop)
)

func (d *Desk) awaitAnswer(ctx context.Context, req gate.AnswerWait) (answer gate.Answer, err error) {
	id, err := uuid.Parse(req.RequestEventID)
	if err != nil || req.RunID == "" || req.TimeoutMS < 0 {
		return answer, api.Invalid("give the run_id and the request_event_id (a UUID) of a hitl_requested event, and a timeout_ms that is not negative")
	}
	runID := d.Redactor.ID(req.RunID)
	err = d.poll(ctx, []string{runID}, req.TimeoutMS, func(news *audit.Record) (_ bool, err error) {
		if news != nil && news.Name == semconv.HITLResolved && resolutionOf(news).RequestEventID == id.String() && !d.isConcerned(runID) {
			answer = d.deliver(news) // without waiting for the tables
		} else {
			answer, err = d.standing(ctx, runID, id)
		}
		return !answer.Open(), err
	})
	return answer, err
}

func (d *Desk) standing(ctx context.Context, runID string, request uuid.UUID) (gate.Answer, error) {
	if _, err := d.Query.Current(ctx); err != nil {
		return gate.Answer{}, err
	}
	rows, err := index.Reviews.Select(ctx, d.Query.Index.DB,
		fmt.Sprintf("WHERE run_key = %d AND run_id = ? AND listening AND contains(request_event_ids, ?)", audit.KeyOf(runID)), runID, request.String())
	if err != nil || len(rows) == 0 {
		return gate.Answer{State: gate.Unknown}, err
	}
	// A stop outranks an answer that the agent has not taken yet.
	if stops, err := d.stopsOf(ctx, gate.Execution{RunID: runID}); err != nil {
		return gate.Answer{}, err
	} else if stops[0] != nil {
		told := d.deliverStop(runID, stops[0])
		return gate.Answer{State: gate.Stopped, By: told.By, Comment: told.Reason}, nil
	}
	if row := rows[0]; row.AnswerPosition == 0 {
		return gate.Answer{State: row.State}, nil
	}
	record, err := d.Query.RecordAt(ctx, rows[0].AnswerPosition)
	if err != nil {
		return gate.Answer{}, err
	}
	return d.deliver(record), nil
}

func (d *Desk) deliver(record *audit.Record) gate.Answer {
	d.pickedUp(record.ID.String())
	res := resolutionOf(record)
	return gate.Answer{State: res.Decision, By: res.By, Comment: res.Comment, Patch: res.Patch, Expired: res.Expired}
}

func (d *Desk) awaitStop(ctx context.Context, req gate.StopWait) (gate.Stops, error) {
	if len(req.Runs) == 0 || req.TimeoutMS < 0 {
		return gate.Stops{}, api.Invalid(`give runs as [{"run_id": ...}], and a timeout_ms that is not negative`)
	}
	// The log has the ids masked.
	stored, executions := make([]string, len(req.Runs)), make([]gate.Execution, len(req.Runs))
	for i, run := range req.Runs {
		stored[i] = d.Redactor.ID(run.RunID)
		executions[i] = gate.Execution{RunID: stored[i], Since: run.Since}
	}
	stops := []gate.Stop{}
	err := d.poll(ctx, stored, req.TimeoutMS, func(news *audit.Record) (bool, error) {
		if news != nil && news.Name == semconv.StopRequested {
			for i, run := range req.Runs {
				if stored[i] == news.RunID && haltOf(news).ExecutionTS >= run.Since {
					stops = append(stops, d.deliverStop(run.RunID, news))
					return true, nil // without waiting for the tables
				}
			}
		}
		found, err := d.stopsOf(ctx, executions...)
		for i, stop := range found {
			if stop != nil {
				stops = append(stops, d.deliverStop(req.Runs[i].RunID, stop))
			}
		}
		return len(stops) > 0, err
	})
	return gate.Stops{Stops: stops}, err
}

func (d *Desk) deliverStop(runID string, record *audit.Record) gate.Stop {
	d.pickedUp(record.ID.String())
	halt := haltOf(record)
	return gate.Stop{RunID: runID, By: halt.By, Reason: halt.Reason}
}

// stopsOf returns the stop_requested that applies to each execution, or nil. It makes one query at most.
func (d *Desk) stopsOf(ctx context.Context, executions ...gate.Execution) ([]*audit.Record, error) {
	stops := make([]*audit.Record, len(executions))
	var keys []audit.RunKey
	for _, e := range executions {
		if d.isConcerned(e.RunID) {
			keys = append(keys, audit.KeyOf(e.RunID))
		}
	}
	if len(keys) == 0 {
		return stops, nil
	}
	if _, err := d.Query.Current(ctx); err != nil {
		return nil, err
	}
	rows, err := index.Runs.Select(ctx, d.Query.Index.DB, "WHERE trace_key IN (SELECT trace_key FROM run_rows WHERE run_key IN "+duck.List(keys)+")")
	if err != nil {
		return nil, err
	}
	byID, records := make(map[string]*index.Run, len(rows)), map[int64]*audit.Record{}
	for i := range rows {
		byID[rows[i].ID] = &rows[i]
	}
	for i, e := range executions {
		position := stopPosition(byID, e)
		if position != 0 && records[position] == nil {
			if records[position], err = d.Query.RecordAt(ctx, position); err != nil {
				return nil, err
			}
		}
		stops[i] = records[position]
	}
	return stops, nil
}

func stopPosition(runs map[string]*index.Run, e gate.Execution) int64 {
	run := runs[e.RunID]
	if run == nil || run.ExecutionStart/1e6 < e.Since {
		return 0 // the execution's own start has not arrived
	}
	// A stop reaches down to every run below, except through one that was resumed after it.
	for resumed := int64(0); run != nil; run = runs[run.ParentRunID] {
		if run.StopPosition > resumed {
			return run.StopPosition
		}
		if resumed = max(resumed, run.ResumePosition); run.Root {
			break
		}
	}
	return 0
}
