package query

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/semconv"
)

// ShowReview returns all that a person needs to decide one review.
var ShowReview = api.Define(&Routes, "review/show", api.Read, (*Store).ShowReview)

// ReviewName names one request for review.
type ReviewName struct {
	// ID is a review_queue_id or a request_event_id, or a unique prefix of either.
	ID string `json:"id"`
	// Run, if set, tells apart reviews of different runs that share an id.
	Run string `json:"run,omitempty"`
}

// ReviewDetail is a review with its content and context.
type ReviewDetail struct {
	Review
	State   string `json:"state"`
	By      string `json:"by_user,omitempty"`
	Comment string `json:"comment,omitempty"`
	// Request is the request's payload as it is stored, and ShownHash its SHA-256.
	Request   json.RawMessage `json:"request"`
	ShownHash string          `json:"shown_hash"`
	Editable  bool            `json:"editable"`
	// NotListening says why an answer cannot be given here.
	NotListening string `json:"not_listening,omitempty"`
	Run          Run    `json:"run"`
	// Before lists what the run last finished before it asked.
	Before []Action `json:"before"`
}

// Action is a finished tool call or skill.
type Action struct {
	Name    string `json:"name"`
	Outcome string `json:"outcome"`
	// Reasoning is a decision skill's.
	Reasoning string `json:"reasoning,omitempty"`
}

// FindReview returns the one request that a name stands for. A review_queue_id under which several
// were made stands for none, since an answer must be for the content that its giver saw.
func (s *Store) FindReview(ctx context.Context, name ReviewName) (index.Review, error) {
	if name.ID == "" {
		return index.Review{}, api.Invalid("no review is named")
	}
	if _, err := s.Current(ctx); err != nil {
		return index.Review{}, err
	}
	where := "WHERE (starts_with(review_queue_id, $1) OR contains(' ' || request_event_ids, ' ' || $1))"
	if name.Run != "" {
		run, err := s.FindRun(ctx, name.Run)
		if err != nil {
			return index.Review{}, err
		}
		where += fmt.Sprintf(" AND run_key = %d", run.Key)
	}
	const shown = 5
	rows, err := index.Reviews.Select(ctx, s.Index.DB, fmt.Sprintf("%s ORDER BY review_queue_id = $1 DESC, position DESC LIMIT %d", where, shown), name.ID)
	if err != nil {
		return index.Review{}, err
	}
	if len(rows) == 0 {
		return index.Review{}, api.Errorf(http.StatusNotFound, "no review matches %q; `swarmkit review list` lists them", name.ID)
	}
	if rows[0].ID == name.ID {
		rows = slices.DeleteFunc(rows, func(r index.Review) bool { return r.ID != name.ID })
	}
	if len(rows) == 1 {
		return rows[0], nil
	}
	var choices strings.Builder
	for _, row := range rows {
		fmt.Fprintf(&choices, "\n  %s  %s, run %s: %.60s", row.RequestEventID, row.State, row.RunID, strings.Join(strings.Fields(row.Summary), " "))
	}
	return index.Review{}, api.Errorf(http.StatusConflict, "%q names several requests; name the one that you have seen by its request_event_id:%s", name.ID, choices.String())
}

// RecordAt returns the record at a position.
func (s *Store) RecordAt(ctx context.Context, position int64) (*audit.Record, error) {
	records, err := s.Log.Read(ctx, audit.Range{After: position - 1, Through: position})
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, api.Errorf(http.StatusNotFound, "the record at position %d has left the log", position)
	}
	return &records[0], nil
}

// ShownHash returns the hash that ties an answer to the content of its request.
func ShownHash(request *audit.Record) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(request.Payload)))
}

// Editable reports whether the agent that made a request takes an edit.
func Editable(request *audit.Record) bool {
	return gjson.Get(request.Payload, "subject").Type != gjson.Null && gjson.Get(request.Payload, "editable").Type != gjson.False
}

// WhyNotListening explains a request that takes no answer through swarmkit.
func WhyNotListening(request *audit.Record) string {
	if request.Origin == audit.OriginImport {
		return "this is imported history, and no producer is listening for an answer"
	}
	return "the producer is not listening for an answer from swarmkit; answer it in the application that runs the agent"
}

// ShowReview implements the call of that name.
func (s *Store) ShowReview(ctx context.Context, name ReviewName) (ReviewDetail, error) {
	row, err := s.FindReview(ctx, name)
	if err != nil {
		return ReviewDetail{}, err
	}
	request, err := s.RecordAt(ctx, row.Position)
	if err != nil {
		return ReviewDetail{}, err
	}
	run, err := s.FindRun(ctx, row.RunID)
	if err != nil {
		return ReviewDetail{}, err
	}
	detail := ReviewDetail{
		Review: reviewOf(&row), State: row.State, By: row.By, Comment: row.Comment, Run: s.RunOf(&run), Before: []Action{},
		Request: json.RawMessage(request.Payload), ShownHash: ShownHash(request), Editable: row.Listening && Editable(request),
	}
	if !row.Listening {
		detail.NotListening = WhyNotListening(request)
	}
	const reach, most = 1 << 16, 5
	skill := ""
	err = s.ReadRuns(ctx, []index.Run{run}, audit.Range{After: max(row.Position-reach, 0), Through: row.Position}, func(r *audit.Record) {
		if r.Name != semconv.SkillInvoked && r.Name != semconv.ToolCallEnd {
			return
		}
		// A tool call that only wraps the skill of its name adds nothing.
		action := actionOf(r)
		if r.Name == semconv.SkillInvoked || action.Name != skill {
			detail.Before = append(detail.Before[max(len(detail.Before)-most+1, 0):], action)
		}
		if skill = ""; r.Name == semconv.SkillInvoked {
			skill = action.Name
		}
	})
	return detail, err
}

func actionOf(r *audit.Record) Action {
	facts := scope.StepsOf([]audit.Record{*r}, false)[0].Facts
	status := semconv.StatusCompleted
	if facts.IsError {
		status = semconv.StatusFailed
	}
	return Action{facts.Subject, cmp.Or(facts.Verdict, facts.Status, string(status)), gjson.Get(r.Payload, "reasoning").Str}
}
