package metrics

import (
	"fmt"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/semconv"
)

// family is a metric that a query of the derived tables gives.
type family struct {
	name, unit, help string
	// from is a table with its WHERE clause.
	from   string
	labels []label
	// values has one entry, or one for each value of the label split.
	values []value
	split  string
	// bounds makes the family a histogram.
	bounds []float64
	// conserved is set where later events can move an amount from one series to another.
	conserved bool
}

// label takes its value from SQL. Unless it is closed, senders choose the value.
type label struct {
	key, sql string
	closed   bool
}

// value is SQL: for a gauge an aggregate, and otherwise what one row adds, or NULL.
type value struct{ name, sql string }

func just(sql string) []value { return []value{{sql: sql}} }

// oneOf is a closed label for a column that holds a sender's text.
func oneOf(key, column string, values ...string) label {
	return label{key, fmt.Sprintf("if(%s IN ('%s'), %[1]s, '%[3]s')", column, strings.Join(values, "','"), other), true}
}

var (
	service   = label{key: "service", sql: "service"}
	agent     = label{key: "agent", sql: "agent_id"}
	tool      = label{key: string(semconv.AttrToolName), sql: "tool_name"}
	model     = label{key: string(semconv.AttrRequestModel), sql: "model"}
	provider  = label{key: string(semconv.AttrProviderName), sql: "provider"}
	operation = label{string(semconv.AttrOperationName), "operation", true}
	status    = label{"status", "status", true}

	byModel = []label{service, provider, model}
	genAI   = []label{service, provider, model, operation}
)

// The first two are what the GenAI conventions advise.
var (
	callSeconds = []float64{0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92}
	tokenCounts = []float64{1, 4, 16, 64, 256, 1024, 4096, 16384, 65536, 262144, 1048576, 4194304, 16777216, 67108864}
	longSeconds = []float64{0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600, 4 * 3600, 24 * 3600}
)

const (
	seconds     = "duration_ns / 1e9"
	withService = " LEFT JOIN (SELECT run_key, service FROM run_rows) USING (run_key)"
	endedTools  = "tool_rows" + withService + " WHERE status NOT IN ('running', 'waiting')"
	// An answer is dated by its own position, as a signal is.
	endedReviews = "(SELECT * REPLACE (greatest(position, answer_position) AS position) FROM review_rows)" + withService + " WHERE state <> 'pending'"
	pending      = "review_rows" + withService + " WHERE state = 'pending'"
	// nowNS and staleBeforeNS are replaced in a gauge's query.
	nowNS, staleBeforeNS = "@now", "@stale_before"
	isStale              = "status = 'running' AND last_heard_ns < " + staleBeforeNS
)

// counted lists the counters and histograms.
var counted = []family{
	{
		name: "swarmkit.runs", unit: "{run}", help: "Runs that ended, by outcome.",
		from: "signal_rows WHERE kind = 'ending'", labels: []label{service, agent, {"status", "value", true}}, values: just("1"),
	},
	{
		name: "swarmkit.run.duration", unit: "s", help: "How long runs took.",
		from: "signal_rows WHERE kind = 'ending'", labels: []label{service, agent}, values: just(seconds), bounds: longSeconds,
	},
	{
		name: "swarmkit.model.calls", unit: "{call}", help: "Model calls that began.",
		from: "call_rows WHERE announced", labels: byModel, values: just("1"), conserved: true,
	},
	{
		name: "gen_ai.client.operation.duration", unit: "s", help: "How long model calls took.",
		from:   "call_rows WHERE announced AND status <> 'incomplete'",
		labels: append(slices.Clip(genAI), label{string(semconv.AttrErrorType), "if(status IN ('failed', 'timeout'), status, '')", true}),
		values: just(seconds), bounds: callSeconds,
	},
	{
		name: "gen_ai.client.operation.time_to_first_chunk", unit: "s", help: "How long streamed model calls took to their first token.",
		from: "call_rows WHERE true", labels: genAI, values: just("first_chunk_ns / 1e9"), bounds: callSeconds,
	},
	{
		name: "gen_ai.client.token.usage", unit: "{token}", help: "Tokens that model calls used.",
		from: "call_rows WHERE true", labels: genAI, bounds: tokenCounts, conserved: true,
		split: "gen_ai.token.type", values: []value{{"input", "tokens_in"}, {"output", "tokens_out"}},
	},
	{
		name: "swarmkit.token.parts", unit: "{token}", help: "The parts of the input and output tokens that are priced apart.",
		from: "call_rows WHERE true", labels: byModel, conserved: true,
		split: "part", values: []value{{"cache_read", "tokens_cached"}, {"cache_write", "tokens_cache_write"}, {"reasoning", "tokens_reasoning"}},
	},
	{
		name: "swarmkit.cost.usd", unit: "{USD}", help: "What priced model calls cost.",
		from: "call_rows WHERE true", labels: byModel, values: just("cost_usd"), conserved: true,
	},
	{
		// Apart from the total, since another library names a call's agent only in a span that comes later.
		name: "swarmkit.agent.cost.usd", unit: "{USD}", help: "What priced model calls cost, once their agent is known.",
		from: "call_rows WHERE agent_id IS NOT NULL", labels: []label{service, agent}, values: just("cost_usd"), conserved: true,
	},
	{
		name: "swarmkit.uncosted.calls", unit: "{call}", help: "Ended model calls that the cost leaves out, in whole or in part.",
		from: "call_rows WHERE status NOT IN ('running', 'waiting')", labels: byModel,
		split: "reason", values: []value{{"unpriced", "if(cost_usd IS NULL AND tokens_in IS NOT NULL, 1, NULL)"}, {"no_usage", "if(without_usage, 1, NULL)"}},
	},
	{
		name: "swarmkit.tool.calls", unit: "{call}", help: "Tool calls that ended, by outcome.",
		from: endedTools, labels: []label{service, tool, status}, values: just("1"),
	},
	{
		name: "swarmkit.tool.duration", unit: "s", help: "How long tool calls took.",
		from: endedTools, labels: []label{service, tool}, values: just(seconds), bounds: callSeconds,
	},
	{
		name: "swarmkit.verdicts", unit: "{verdict}", help: "Verdicts of decision skills.",
		from: "signal_rows WHERE kind = 'verdict'", values: just("1"),
		labels: []label{service, {key: "skill", sql: "subject"}, oneOf("verdict", "value", semconv.VerdictPass, semconv.VerdictFail, semconv.VerdictNeedsReview)},
	},
	{
		name: "swarmkit.policy.denials", unit: "{action}", help: "Actions that policy, or the person it asked, refused.",
		from: "signal_rows WHERE kind = 'denial'", labels: []label{service, agent, {key: "action", sql: "subject"}}, values: just("1"),
	},
	{
		name: "swarmkit.safety.signals", unit: "{signal}", help: "Safety events, such as a suspected prompt injection.",
		from: "signal_rows WHERE kind = 'safety'", labels: []label{service, agent, {key: "signal", sql: "value"}}, values: just("1"),
	},
	{
		name: "swarmkit.reviews", unit: "{review}", help: "Reviews that are no longer pending, by what became of them.",
		from: endedReviews, values: just("1"),
		labels: []label{service, oneOf("state", "state", "approved", "rejected", "edited", "superseded", "withdrawn", "unrecorded")},
	},
	{
		name: "swarmkit.review.wait", unit: "s", help: "How long reviews waited for their answer.",
		from: endedReviews + " AND answered_ns >= started_ns AND started_ns > 0", labels: []label{service},
		values: just("(answered_ns - started_ns) / 1e9"), bounds: longSeconds,
	},
}

var answerable = label{"answerable", "listening::VARCHAR", true}

// summed lists the gauges whose series can be added together.
var summed = []family{
	{
		name: "swarmkit.open.runs", unit: "{run}", help: "Runs that have not ended: running, waiting, stale or incomplete.",
		from: "run_rows WHERE listed AND status IN ('running', 'waiting', 'incomplete')", values: just("count(*)"),
		labels: []label{service, {"status", "if(" + isStale + ", 'stale', status)", true}},
	},
	{
		name: "swarmkit.pending.reviews", unit: "{review}", help: "Reviews that wait for a person.",
		from: pending, labels: []label{service, answerable}, values: just("count(*)"),
	},
	{
		name: "swarmkit.stored.model.calls", unit: "{call}", help: "Model calls in the log, as swarmkit cost counts them.",
		from: "call_rows", labels: []label{service, model}, values: just("count(*) FILTER (announced)"),
	},
	{
		name: "swarmkit.stored.tokens", unit: "{token}", help: "Tokens in the log, as swarmkit cost sums them.",
		from: "call_rows", labels: []label{service, model},
		split: "gen_ai.token.type", values: []value{{"input", "sum(tokens_in)"}, {"output", "sum(tokens_out)"}},
	},
	{
		name: "swarmkit.stored.cost.usd", unit: "{USD}", help: "Cost in the log, as swarmkit cost sums it.",
		from: "call_rows", labels: []label{service, model}, values: just("round(fsum(cost_usd), 10)"),
	},
}

// extremes lists the gauges that are a maximum.
var extremes = []family{
	{
		name: "swarmkit.oldest.review.age", unit: "s", help: "How long the oldest pending review has waited.",
		from: pending, labels: []label{service, answerable}, values: just("greatest(" + nowNS + " / 1e9 - min(started_ns) / 1e9, 0)"),
	},
	{
		name: "swarmkit.latest.timestamp", unit: "s", help: "When something that may need a person last happened.",
		from: `(SELECT service, known_ns, CASE
				WHEN kind = 'ending' THEN if(value IN ('failed', 'timeout'), 'run_failed', NULL)
				WHEN kind = 'verdict' THEN if(value = 'fail', 'verdict_fail', NULL)
				ELSE kind END AS what FROM signal_rows
			UNION ALL SELECT service, last_heard_ns + (` + nowNS + " - " + staleBeforeNS + `), 'run_stale' FROM run_rows WHERE listed AND ` + isStale + `)
			WHERE what IS NOT NULL`,
		labels: []label{service, {"what", "what", true}}, values: just("max(known_ns) / 1e9"),
	},
}
