// Package gate is the protocol by which an agent waits for a person: for the answer to a review,
// and for a request to stop. The SDK and the server share it.
package gate

import (
	"encoding/json"
	"time"

	"github.com/swarmkit/swarmkit/internal/api"
)

// Both calls are long polls, and need only the permission to write.
var (
	AwaitAnswer = api.Declare[AnswerWait, Answer]("review/wait")
	AwaitStop   = api.Declare[StopWait, Stops]("stop/wait")
)

// LongestWait bounds one poll, below the idle limit of common proxies.
const LongestWait = 50 * time.Second

// AnswerWait names a hitl_requested event.
type AnswerWait struct {
	RunID          string `json:"run_id"`
	RequestEventID string `json:"request_event_id"`
	// TimeoutMS is how long to wait for something other than [Pending] or [Unknown].
	TimeoutMS int64 `json:"timeout_ms"`
}

// The states of a request, beside the three decisions and the ways in which it can lapse.
const (
	Pending = "pending"
	// Unknown is a request that the server has not received.
	Unknown = "unknown"
	// Stopped is a request whose run has been asked to stop.
	Stopped = "stopped"
)

// Answer is how a request stands.
type Answer struct {
	State   string `json:"state"`
	By      string `json:"by_user,omitempty"`
	Comment string `json:"comment,omitempty"`
	// Patch is the JSON Patch of an edit.
	Patch   json.RawMessage `json:"patch,omitempty"`
	Expired bool            `json:"expired,omitempty"`
}

// Open reports whether an answer may still come.
func (a Answer) Open() bool { return a.State == Pending || a.State == Unknown }

// StopWait lists the runs that a process has under way.
type StopWait struct {
	Runs      []Execution `json:"runs"`
	TimeoutMS int64       `json:"timeout_ms"`
}

// Execution is one pass of a run.
type Execution struct {
	RunID string `json:"run_id"`
	// Since is a time in milliseconds, by the sender's clock, no later than the pass's first event.
	// It keeps the stop of an earlier pass from ending this one.
	Since int64 `json:"since,omitempty"`
}

// Stops lists those of the runs that must stop.
type Stops struct {
	Stops []Stop `json:"stops"`
}

// Stop is a person's request that a run stop, which may have been made of a run above it.
type Stop struct {
	RunID  string `json:"run_id"`
	By     string `json:"by_user"`
	Reason string `json:"reason,omitempty"`
}

// Why says who asked for the stop, and why.
func (s Stop) Why() string {
	if s.Reason == "" {
		return "asked by " + s.By
	}
	return "asked by " + s.By + ": " + s.Reason
}
