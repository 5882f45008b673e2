package main

import (
	"net/url"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

const (
	failed = `status=~"failed|timeout"`
	model  = "gen_ai_request_model"
	tool   = "gen_ai_tool_name"
)

func legend(label string) string { return "{{" + label + "}}" }

func overview() *dashboard.DashboardBuilder {
	open := func(status string) string { return once(of("swarmkit_open_runs", `status="`+status+`"`), "") }
	errors := url.QueryEscape(`{"error":"true"}`)
	return boardByService("swarm overview").
		WithVariable(dashboard.NewTextBoxVariableBuilder("jaeger").Label("Jaeger").DefaultValue(dashboard.StringOrMap{String: new("http://localhost:16686")})).
		WithPanel(figure("Running now", count, orZero(open("running")))).
		WithPanel(warning("Waiting for a person", count, open("waiting"))).
		WithPanel(warning("Stale", count, open("stale")).Description("Open runs that have gone silent. `swarmkit status --status stale` lists them.")).
		WithPanel(figure("Runs ended", count, orZero(inRange(of("swarmkit_runs_total"), "")))).
		WithPanel(warning("Runs failed", count, inRange(of("swarmkit_runs_total", failed), ""))).
		WithPanel(figure("Cost", dollars, inRange(of("swarmkit_cost_usd_total"), ""))).
		WithPanel(bars("Runs by outcome", count, perBar(of("swarmkit_runs_total"), "status"), legend("status"))).
		WithPanel(traced("Run duration, 95th percentile", seconds, quantile(0.95, "swarmkit_run_duration_seconds", "agent"), legend("agent"))).
		WithPanel(traced("Model latency, 95th percentile", seconds, quantile(0.95, "gen_ai_client_operation_duration_seconds", model), legend(model))).
		WithPanel(traced("Time to first token, 95th percentile", seconds, quantile(0.95, "gen_ai_client_operation_time_to_first_chunk_seconds", model), legend(model))).
		WithPanel(bars("Tool calls by outcome", count, perBar(of("swarmkit_tool_calls_total"), "status"), legend("status"))).
		WithPanel(traced("Tool duration, 95th percentile", seconds, quantile(0.95, "swarmkit_tool_duration_seconds", tool), legend(tool))).
		WithPanel(ranking("Failed runs by agent", count, inRange(of("swarmkit_runs_total", failed), "service, agent"), "{{service}} {{agent}}").DataLinks(inJaeger(errors))).
		WithPanel(ranking("Tool errors", count, inRange(of("swarmkit_tool_calls_total", failed), "service, "+tool), "{{service}} "+legend(tool)).DataLinks(inJaeger(errors))).
		WithPanel(ranking("Model errors", count, inRange(of("gen_ai_client_operation_duration_seconds_count", `error_type!=""`), "service, "+model), "{{service}} "+legend(model)).DataLinks(inJaeger(errors)))
}

func cost() *dashboard.DashboardBuilder {
	usd := of("swarmkit_cost_usd_total")
	tokens := func(kind string) string {
		return inRange(of("gen_ai_client_token_usage_sum", `gen_ai_token_type="`+kind+`"`), "")
	}
	return boardByService("cost").
		WithPanel(figure("Cost", dollars, inRange(usd, "")).Description("At least this much: calls with no price or no usage are left out.")).
		WithPanel(figure("Model calls", count, inRange(of("swarmkit_model_calls_total"), ""))).
		WithPanel(figure("Tokens in", count, tokens("input"))).
		WithPanel(figure("Tokens out", count, tokens("output"))).
		WithPanel(figure("Input read from cache", share, inRange(of("swarmkit_token_parts_total", `part="cache_read"`), "")+" / "+tokens("input"))).
		WithPanel(warning("Calls the cost leaves out", count, inRange(of("swarmkit_uncosted_calls_total"), ""))).
		WithPanel(bars("Cost by model", dollars, perBar(usd, model), legend(model))).
		WithPanel(stacked(lines("Tokens", count, perBar(of("gen_ai_client_token_usage_sum"), "gen_ai_token_type"), legend("gen_ai_token_type")))).
		WithPanel(ranking("Dearest models", dollars, inRange(usd, model), legend(model))).
		WithPanel(ranking("Dearest agents", dollars, inRange(of("swarmkit_agent_cost_usd_total"), "agent"), legend("agent"))).
		WithPanel(ranking("Dearest services", dollars, inRange(usd, "service"), legend("service"))).
		WithPanel(ranking("Left out of the cost", count, inRange(of("swarmkit_uncosted_calls_total"), model+", reason"), legend(model)+": {{reason}}").Span(12).
			Description("Give an unpriced model its price under `pricing` in workspace.yaml.")).
		WithPanel(ranking("Cost of the whole log", dollars, once(of("swarmkit_stored_cost_usd"), model), legend(model)).Span(12).
			Description("What `swarmkit cost` prints, whatever the time range."))
}

func governance() *dashboard.DashboardBuilder {
	denials, signals := of("swarmkit_policy_denials_total"), of("swarmkit_safety_signals_total")
	return boardByService("governance and review").
		WithPanel(warning("Pending reviews", count, once(of("swarmkit_pending_reviews"), "")).Description("`swarmkit review` goes through them.")).
		WithPanel(figure("Oldest has waited", seconds, orZero("max("+of("swarmkit_oldest_review_age_seconds")+")"))).
		WithPanel(figure("Reviews answered", count, orZero(inRange(of("swarmkit_reviews_total", `state=~"approved|rejected|edited"`), "")))).
		WithPanel(warning("Failing verdicts", count, inRange(of("swarmkit_verdicts_total", `verdict="fail"`), ""))).
		WithPanel(warning("Denials", count, inRange(denials, ""))).
		WithPanel(warning("Safety signals", count, inRange(signals, ""))).
		WithPanel(lines("Pending reviews by service", count, once(of("swarmkit_pending_reviews"), "service"), legend("service")).Span(8)).
		WithPanel(bars("What became of reviews", count, perBar(of("swarmkit_reviews_total"), "state"), legend("state")).Span(8)).
		WithPanel(traced("Wait for an answer, median", seconds, quantile(0.5, "swarmkit_review_wait_seconds", "service"), legend("service")).Span(8)).
		WithPanel(bars("Verdicts", count, perBar(of("swarmkit_verdicts_total"), "verdict"), legend("verdict")).Span(8)).
		WithPanel(bars("Denials by action", count, perBar(denials, "action"), legend("action")).Span(8)).
		WithPanel(bars("Safety signals by kind", count, perBar(signals, "signal"), legend("signal")).Span(8)).
		WithPanel(ranking("Failing verdicts by skill", count, inRange(of("swarmkit_verdicts_total", `verdict="fail"`), "skill"), legend("skill"))).
		WithPanel(ranking("Denials by agent", count, inRange(denials, "agent"), legend("agent"))).
		WithPanel(ranking("Safety signals by agent", count, inRange(signals, "agent"), legend("agent")))
}

// pipeline shows what each process counts for itself, so here the nodes of a fleet do add up.
func pipeline() *dashboard.DashboardBuilder {
	rate := func(counter string) string { return "sum by (instance) (rate(" + counter + "[$__rate_interval]))" }
	increase := func(counter string) string { return "round(sum(increase(" + counter + "[$__range])))" }
	const (
		node = "{{instance}}"
		ours = " and on (job, instance) swarmkit_log_head"
	)
	return board("pipeline health").
		WithPanel(figure("Nodes", count, "count(swarmkit_log_head)")).
		WithPanel(figure("Records written", count, once("swarmkit_log_head", ""))).
		WithPanel(warning("Rejected events", count, increase("swarmkit_records_rejected_total"))).
		WithPanel(warning("Failed commits", count, increase("swarmkit_commit_failures_total"))).
		WithPanel(warning("Failing followers", count, "sum(max by (log_id, follower) (swarmkit_follower_failing))").Description("`swarmkit doctor` gives the error.")).
		WithPanel(figure("Least free disk", size, `min(swarmkit_disk_bytes{space="free"})`)).
		WithPanel(lines("Accepted records", perSec, rate("swarmkit_records_accepted_total"), node)).
		WithPanel(lines("Commit latency, 99th percentile", seconds, "histogram_quantile(0.99, sum by (instance, le) (rate(swarmkit_commit_duration_seconds_bucket[$__rate_interval])))", node)).
		WithPanel(lines("Duplicates", perSec, rate("swarmkit_records_duplicate_total"), node).Span(8).
			Description("Copies that were not stored again. The Go SDK sends each event twice by design: as a log record, and on its span.")).
		WithPanel(lines("Rejected events", perSec, rate("swarmkit_records_rejected_total"), node).Span(8)).
		WithPanel(lines("Requests without a valid token", perSec, rate("swarmkit_requests_unauthorized_total"), node).Span(8)).
		WithPanel(lines("Follower lag, in records", count, "max by (follower) (swarmkit_follower_lag)", legend("follower"))).
		WithPanel(lines("State folder", size, "swarmkit_state_size_bytes", node)).
		WithPanel(lines("Memory", size, "process_resident_memory_bytes"+ours, node)).
		WithPanel(lines("CPU cores in use", count, "rate(process_cpu_seconds_total[$__rate_interval])"+ours, node))
}
