package control

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

// Stop asks the current execution of a run, and the runs below it, to stop.
var Stop = api.Define(&Routes, "stop", api.Control, (*Desk).stop)

// StopRequest names the run.
type StopRequest struct {
	Run    string `json:"run"`
	Reason string `json:"reason,omitempty"`
}

// What came of a [StopRequest].
const (
	StopRequested = "requested"
	StopAlready   = "already_requested"
	// StopEnded and StopUnreachable record nothing: the run is over, or is another library's trace.
	StopEnded       = "ended"
	StopUnreachable = "unreachable"
)

// Stopping says what came of a [StopRequest].
type Stopping struct {
	Kind   string `json:"kind"`
	RunID  string `json:"run_id"`
	Result string `json:"result"`
	// Heard is set when an agent has taken the request.
	Heard  bool           `json:"heard"`
	Status semconv.Status `json:"status"`
}

// halt is the payload of stop_requested.
type halt struct {
	By     string `json:"by_user"`
	Reason string `json:"reason,omitempty"`
	// ExecutionTS is when the execution began, by the run's own clock. Naming it keeps the stop from
	// a later one, however far that clock is from the server's.
	ExecutionTS int64 `json:"execution_ts"`
}

func haltOf(r *audit.Record) (h halt) {
	_ = json.Unmarshal([]byte(r.Payload), &h) // the desk wrote it
	return h
}

// isOver reports whether nothing in a run's family is at work or waits for an answer.
func (d *Desk) isOver(ctx context.Context, run index.Run) (bool, error) {
	if run.Open() {
		return false, nil
	}
	family, err := d.Query.Family(ctx, run)
	if err != nil || slices.ContainsFunc(family, func(r index.Run) bool { return r.Open() }) {
		return false, err
	}
	reviews, err := d.Query.Reviews(ctx, query.ReviewsRequest{Run: run.ID})
	return !slices.ContainsFunc(reviews, func(r query.Review) bool { return r.Listening }), err
}

func (d *Desk) stop(ctx context.Context, req StopRequest) (Stopping, error) {
	if len(req.Reason) > longestRemark {
		return Stopping{}, api.Invalid("the reason is longer than %d KiB", longestRemark>>10)
	}
	run, err := d.Query.FindRun(ctx, req.Run)
	if err != nil {
		return Stopping{}, err
	}
	result := Stopping{Kind: "stop", RunID: run.ID, Result: StopEnded, Status: run.StatusAt(d.Query.StaleBefore())}
	if run.ExecutionStart == 0 && run.Status == semconv.StatusIncomplete {
		result.Result = StopUnreachable
		return result, nil
	}
	if over, err := d.isOver(ctx, run); over || err != nil {
		return result, err
	}
	position, heard, err := d.handOver(ctx, Entry{
		Origin: audit.OriginControl, Name: semconv.StopRequested, NotBefore: run.LastEventAt,
		ID:       d.onlyID("stop", fmt.Sprint(run.ExecutionStart, " ", run.ID)),
		Envelope: event.Envelope{RunID: run.ID, AgentID: run.AgentID, TraceID: run.TraceID, SessionID: run.SessionID},
		Payload:  halt{api.CallerOf(ctx).Name, req.Reason, run.ExecutionStart / 1e6},
	})
	if result.Result, result.Heard = StopRequested, heard; position == 0 {
		result.Result = StopAlready
	} else if !heard { // the agent may be waiting at another server
		now, err := d.Query.FindRun(ctx, run.ID)
		result.Heard = err == nil && now.Status == semconv.StatusCancelled
	}
	return result, err
}
