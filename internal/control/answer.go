package control

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/semconv"
)

// Answer decides a review. Of all the answers to one request, the first is stored.
var Answer = api.Define(&Routes, "review/answer", api.Control, (*Desk).answer)

// AnswerRequest is a person's decision.
type AnswerRequest struct {
	query.ReviewName
	Decision string `json:"decision"`
	Comment  string `json:"comment,omitempty"`
	// An edit has either a JSON Patch, or the subject as it was shown with the changes made.
	Patch   json.RawMessage `json:"patch,omitempty"`
	Subject json.RawMessage `json:"subject,omitempty"`
}

// Answered is a decision that has been stored.
type Answered struct {
	Kind  string `json:"kind"`
	RunID string `json:"run_id"`
	resolution
	Position int64 `json:"position"`
	// Already is set when the same person had given the same answer.
	Already bool `json:"already"`
	// Heard is set when the agent has taken the answer.
	Heard bool `json:"heard"`
}

// resolution is the payload of hitl_resolved.
type resolution struct {
	ID             string          `json:"review_queue_id"`
	RequestEventID string          `json:"request_event_id"`
	Decision       string          `json:"decision"`
	By             string          `json:"by_user"`
	Comment        string          `json:"comment,omitempty"`
	Patch          json.RawMessage `json:"patch,omitempty"`
	ShownHash      string          `json:"shown_hash"`
	Expired        bool            `json:"expired,omitempty"`
}

func resolutionOf(r *audit.Record) (res resolution) {
	_ = json.Unmarshal([]byte(r.Payload), &res) // the desk wrote it
	return res
}

// longestRemark bounds a comment or a reason, which agents and notifications repeat.
const longestRemark = 16 << 10

func conflict(format string, args ...any) error {
	return api.Errorf(http.StatusConflict, format, args...)
}

func (d *Desk) answer(ctx context.Context, req AnswerRequest) (Answered, error) {
	switch edits := req.Patch != nil || req.Subject != nil; {
	case req.Decision != semconv.DecisionApproved && req.Decision != semconv.DecisionRejected && req.Decision != semconv.DecisionEdited:
		return Answered{}, api.Invalid("the decision is %q: use approved, rejected or edited", req.Decision)
	case edits != (req.Decision == semconv.DecisionEdited), req.Patch != nil && req.Subject != nil:
		return Answered{}, api.Invalid("an edit has either a patch or a subject, and other decisions have neither")
	case len(req.Comment) > longestRemark:
		return Answered{}, api.Invalid("the comment is longer than %d KiB", longestRemark>>10)
	}
	row, err := d.Query.FindReview(ctx, req.ReviewName)
	if err != nil {
		return Answered{}, err
	}
	request, err := d.Query.RecordAt(ctx, row.Position)
	if err != nil {
		return Answered{}, err
	}
	if !row.Listening {
		return Answered{}, conflict("no answer was recorded: %s", query.WhyNotListening(request))
	}
	res := resolution{Decision: req.Decision, By: api.CallerOf(ctx).Name, Comment: req.Comment}
	if req.Decision == semconv.DecisionEdited {
		if res.Patch, err = d.patchOf(request, req); err != nil {
			return Answered{}, api.Invalid("the edit was not recorded: %v", err)
		}
	}
	if row.AnswerPosition != 0 {
		return d.compare(ctx, row, res)
	}
	if err := d.checkOpen(ctx, row, request); err != nil {
		return Answered{}, err
	}
	if due, why := row.Due(); why != "" && !time.Now().Before(due) {
		err = d.Expire(ctx, row, why)
	} else {
		entry := d.entryOf(audit.OriginControl, row, request, &res)
		var position int64
		var heard bool
		if position, heard, err = d.handOver(ctx, entry); position != 0 {
			if !heard { // the agent may be waiting at another server
				run, err := d.Query.FindRun(ctx, row.RunID)
				heard = err == nil && run.LastPosition > position && run.WaitingOn == ""
			}
			res.Comment = d.Redactor.Text(res.Comment)
			return Answered{Kind: "answer", RunID: row.RunID, resolution: res, Position: position, Heard: heard}, nil
		}
	}
	if err == nil {
		row, err = d.Query.FindReview(ctx, query.ReviewName{ID: row.RequestEventID, Run: row.RunID})
	}
	if err != nil {
		return Answered{}, err
	}
	return d.compare(ctx, row, res)
}

func (d *Desk) checkOpen(ctx context.Context, row index.Review, request *audit.Record) error {
	switch row.State {
	case scope.ReviewPending:
		return nil
	case scope.ReviewSuperseded:
		return conflict("the agent has asked again since that request; `swarmkit review list` has the new one")
	}
	// A stopped run can be resumed, and then takes the answer to a request that names its content.
	run, err := d.Query.FindRun(ctx, row.RunID)
	if err != nil || (run.Status == semconv.StatusCancelled || run.StopPosition > 0) && gjson.Get(request.Payload, "content_id").Str != "" {
		return err
	}
	return conflict("run %s ended without waiting for the answer", row.RunID)
}

// compare answers someone who came second: with success only if the first was the same answer.
func (d *Desk) compare(ctx context.Context, row index.Review, mine resolution) (Answered, error) {
	record, err := d.Query.RecordAt(ctx, row.AnswerPosition)
	if err != nil {
		return Answered{}, err
	}
	first := resolutionOf(record)
	switch {
	case first.Expired:
		return Answered{}, conflict("too late: the review was rejected because %s", first.Comment)
	case first.By != d.Redactor.Text(mine.By) || first.Decision != mine.Decision || mine.Patch != nil && !jsonpatch.Equal(first.Patch, mine.Patch):
		return Answered{}, conflict("the review was already %s by %s at %s", first.Decision, first.By, query.TimeOf(record.Time).Format(time.RFC3339))
	}
	return Answered{Kind: "answer", RunID: row.RunID, resolution: first, Position: record.Position, Already: true}, nil
}

// entryOf completes a resolution and returns its event.
func (d *Desk) entryOf(origin audit.Origin, row index.Review, request *audit.Record, res *resolution) Entry {
	res.ID, res.RequestEventID, res.ShownHash = row.ID, row.RequestEventID, query.ShownHash(request)
	// A request that resumed runs repeat has one answer for all its copies.
	first, _, _ := strings.Cut(row.Requests, " ")
	return Entry{origin, semconv.HITLResolved, d.onlyID("answer", first), request.Time, request.Envelope.Envelope, res}
}

// Expire rejects a review in the server's name, unless it has an answer. Its request must still be
// in the log. why completes "the review was rejected because".
func (d *Desk) Expire(ctx context.Context, row index.Review, why string) error {
	request, err := d.Query.RecordAt(ctx, row.Position)
	if err == nil {
		_, err = d.Record(ctx, d.entryOf(audit.OriginSystem, row, request, &resolution{Decision: semconv.DecisionRejected, By: "swarmkit", Comment: why, Expired: true}))
	}
	return err
}

// ExpireOverdue rejects each pending review when its deadline comes, until ctx ends.
func (d *Desk) ExpireOverdue(ctx context.Context) {
	for ctx.Err() == nil {
		// Also a timer stands still while the machine sleeps.
		next := time.Now().Add(time.Minute)
		d.persist(ctx, func() error {
			if _, err := d.Query.Current(ctx); err != nil {
				return err
			}
			rows, err := index.Reviews.Select(ctx, d.Query.Index.DB, "WHERE listening AND deadline <> '' AND state = ?", scope.ReviewPending)
			for i := 0; i < len(rows) && err == nil; i++ {
				if due, why := rows[i].Due(); !time.Now().Before(due) {
					err = d.Expire(ctx, rows[i], why)
				} else if due.Before(next) {
					next = due
				}
			}
			return err
		})
		select {
		case <-d.asked:
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
		}
	}
}
