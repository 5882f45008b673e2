package index

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/semconv"
)

// A run that resumes a paused one often has a trace of its own, so only the tables can see both.

// Resumption is the part of a run's row that ties it to the others of its conversation.
type Resumption struct {
	// Conversation is the key of the run's service and session, or zero without a session.
	Conversation int64 `db:"conversation_key"`
	// PausedOn is what the run ended to wait for. Unlike WaitingOn it stays once the wait is over.
	PausedOn  string `db:"paused_on"`
	Resumes   string `db:"resumes"`
	ResumedBy string `db:"resumed_by"`
}

func resumptionOf(r *scope.Run) (of Resumption) {
	if r.SessionID == "" || !r.Listed {
		return of
	}
	of.Conversation = int64(audit.KeyOf(r.Service + "\x00" + r.SessionID))
	// A run that listens for its answer goes on waiting: only a person releases that gate.
	if r.StopReason == semconv.StopApprovalRequired && !slices.ContainsFunc(r.Reviews, func(review *scope.Review) bool {
		return review.State == scope.ReviewPending && review.Listening()
	}) {
		of.PausedOn = r.WaitingOn
	}
	return of
}

//go:embed resume.sql
var resumeSQL string

// linkResumed links the runs of those conversations that have a new row and have ever had a pause.
func (w *Writer) linkResumed(conn *duck.Conn, added []Run) error {
	for i := range added {
		if added[i].PausedOn != "" {
			w.paused.Add(added[i].Conversation)
		}
	}
	var keys []int64
	for i := range added {
		if key := added[i].Conversation; key != 0 && w.paused.MayHold(key) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return conn.Exec(strings.Replace(resumeSQL, "$conversations", duck.List(keys), 1))
}
