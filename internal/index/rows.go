package index

import (
	"cmp"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/semconv"
)

// The derived tables. After a change to a row or to how it is derived, raise formatVersion.
var (
	Runs    = duck.NewTable[Run]("run_rows")
	Calls   = duck.NewTable[Call]("call_rows")
	Tools   = duck.NewTable[Tool]("tool_rows")
	Reviews = duck.NewTable[Review]("review_rows")
)

// Run is a row of [Runs].
type Run struct {
	scope.Summary
	// TraceKey is the OTel trace id folded to a number, which is quicker to search.
	TraceKey int64 `db:"trace_key"`
	// Root is set when no parent of the run is in the log.
	Root bool `db:"root"`
	Resumption
}

// Part is what the rows that belong to a run have in common.
type Part struct {
	Key audit.RunKey `db:"run_key"`
	// Ordinal counts the run's rows in this table from 0.
	Ordinal int64  `db:"ordinal"`
	AgentID string `db:"agent_id"`
	// Position is that of the first event.
	Position  int64 `db:"position"`
	StartedAt int64 `db:"started_ns"`
}

// Call is a row of [Calls]: a model call, or a scope's own figures for calls without events.
type Call struct {
	Part
	RootRunID     string            `db:"root_run_id"`
	Service       string            `db:"service"`
	Skill         string            `db:"skill_id"`
	Scope         semconv.Scope     `db:"scope"`
	Status        semconv.Status    `db:"status"`
	Duration      sql.Null[int64]   `db:"duration_ns"`
	Started       bool              `db:"announced"`
	Provider      string            `db:"provider"`
	Model         string            `db:"model"`
	ResponseModel string            `db:"response_model"`
	TokensIn      sql.Null[int64]   `db:"tokens_in"`
	TokensOut     sql.Null[int64]   `db:"tokens_out"`
	CacheRead     sql.Null[int64]   `db:"tokens_cached"`
	CacheWrite    sql.Null[int64]   `db:"tokens_cache_write"`
	Reasoning     sql.Null[int64]   `db:"tokens_reasoning"`
	WithoutUsage  bool              `db:"without_usage"`
	Cost          sql.Null[float64] `db:"cost_usd"`
	CostSource    string            `db:"cost_source"`
	Operation     string            `db:"operation"`
	FirstChunk    sql.Null[int64]   `db:"first_chunk_ns"`
}

// Tool is a row of [Tools].
type Tool struct {
	Part
	Name         string          `db:"tool_name"`
	CallID       string          `db:"tool_call_id"`
	Status       semconv.Status  `db:"status"`
	Decision     string          `db:"decision"`
	ErrorType    string          `db:"error_code"`
	ErrorMessage string          `db:"error_message"`
	Duration     sql.Null[int64] `db:"duration_ns"`
}

// Review is a row of [Reviews].
type Review struct {
	Part
	RunID          string `db:"run_id"`
	ID             string `db:"review_queue_id"`
	RequestEventID string `db:"request_event_id"`
	// Requests lists the event ids of the request and of its copies from before a resume, oldest first.
	Requests string `db:"request_event_ids"`
	Summary  string `db:"summary"`
	// State is one of scope's review states, or the decision.
	State     string `db:"state"`
	Listening bool   `db:"listening"`
	Deadline  string `db:"deadline"`
	By        string `db:"by_user"`
	Comment   string `db:"comment"`
	// AnswerPosition and AnsweredAt are zero without an answer.
	AnswerPosition int64 `db:"answer_position"`
	AnsweredAt     int64 `db:"answered_ns"`
}

// Rows is all that is derived for one run.
type Rows struct {
	Run     Run
	Calls   []Call
	Tools   []Tool
	Reviews []Review
	Signals []Signal
}

// TraceKey returns the key of an OTel trace id.
func TraceKey(id [16]byte) int64 {
	return int64(binary.BigEndian.Uint64(id[:]) ^ binary.BigEndian.Uint64(id[8:])*0x9e3779b97f4a7c15)
}

// Trace returns the run's OTel trace id.
func (r *Run) Trace() [16]byte { return parseTrace(r.OTelTraceID) }

func parseTrace(digits string) (id [16]byte) {
	_, _ = hex.Decode(id[:], []byte(digits[:min(len(digits), 32)])) // this package wrote it
	return id
}

func known[T any](v T) sql.Null[T] { return sql.Null[T]{V: v, Valid: true} }

func duration(span *scope.Span) sql.Null[int64] {
	if !span.Closed || span.End < span.Start || span.Start == 0 {
		return sql.Null[int64]{}
	}
	return known(span.End - span.Start)
}

// RowsOf derives a linked run's rows.
func RowsOf(r *scope.Run) *Rows {
	rows := &Rows{Run: Run{Summary: r.Summary, TraceKey: TraceKey(r.Trace), Root: r.Parent == nil, Resumption: resumptionOf(r)}}
	part := func(ordinal int, span *scope.Span) Part {
		return Part{r.Key, int64(ordinal), span.Agent, span.Position(), span.Start}
	}
	rows.Calls, rows.Tools = slices.Grow(rows.Calls, len(r.Calls)), slices.Grow(rows.Tools, int(r.ToolCalls))
	for i := range r.Calls {
		c := &r.Calls[i]
		row := Call{
			Part: part(i, c.Span), RootRunID: r.RootRunID, Service: r.Service, Skill: c.Span.Skill(), Scope: c.Span.Scope,
			Status: c.Span.Status, Started: c.Started, Provider: c.Provider, Model: c.Model, ResponseModel: c.ResponseModel,
			WithoutUsage: c.Usage == nil || c.Partial, CostSource: c.CostSource, Operation: operation(c), FirstChunk: firstChunk(c),
		}
		if c.Span.Scope == semconv.ScopeModel {
			row.Duration = duration(c.Span)
		}
		if u := c.Usage; u != nil {
			row.TokensIn, row.TokensOut = known(u.Input), known(u.Output)
			row.CacheRead, row.CacheWrite, row.Reasoning = known(u.CacheRead), known(u.CacheWrite), known(u.Reasoning)
		}
		if c.Cost != nil {
			row.Cost = known(*c.Cost)
		}
		rows.Calls = append(rows.Calls, row)
	}
	for _, span := range r.Spans {
		if span.Scope == semconv.ScopeTool {
			rows.Tools = append(rows.Tools, Tool{
				part(len(rows.Tools), span), span.Subject, span.CallID, span.Status, span.Decision, span.ErrorType, span.Message, duration(span),
			})
		}
	}
	for i, review := range r.Reviews {
		request := review.Request
		row := Review{
			Part:  Part{r.Key, int64(i), cmp.Or(request.AgentID, r.AgentID), request.Position, request.Time},
			RunID: r.ID, ID: review.ID, RequestEventID: request.ID.String(), Summary: review.Summary, State: review.State, Listening: review.Listening(),
			Requests: strings.Join(review.RequestIDs(), " "),
		}
		if request.Review != nil {
			row.Deadline = request.Review.Deadline
		}
		if answer := review.Answer; answer != nil {
			row.AnswerPosition, row.AnsweredAt = answer.Position, answer.Time
			if answer.Review != nil {
				row.By, row.Comment = answer.Review.By, answer.Review.Comment
			}
		}
		rows.Reviews = append(rows.Reviews, row)
	}
	rows.Signals = signalsOf(r)
	return rows
}
