package main

import (
	"fmt"
	"strings"
)

// once sums a figure of the log by some labels. Every node of a fleet reports its whole log, so of
// each log only one node is taken.
func once(expr, by string) string {
	perLog := strings.TrimPrefix(by+", log_id", ", ")
	return fmt.Sprintf("sum by (%s) (max by (%s) (sum by (%[2]s, instance) (%s)))", by, perLog, expr)
}

// grown is by how much a counter of the log grew in a window.
//
// increase() would miss all that a series had at its first sample, such as an agent's first
// failure. These counters outlive restarts, so a difference is enough: from the value at the
// window's start; else, if the node was not yet scraped, from its first scrape; else from zero.
// The timestamp is in every scrape that has counters, so it shows which of these holds.
func grown(counter, window, by string) string {
	return once(strings.NewReplacer("COUNTER", counter, "WINDOW", window).Replace(
		"clamp_min(max_over_time(COUNTER[WINDOW]) - (COUNTER offset WINDOW or (min_over_time(COUNTER[WINDOW])"+
			" and count_over_time(COUNTER[WINDOW]) >= on (job, instance, log_id) group_left () count_over_time(swarmkit_metrics_timestamp_seconds[WINDOW])"+
			" unless on (job, instance, log_id) swarmkit_metrics_timestamp_seconds offset WINDOW)), 0) or max_over_time(COUNTER[WINDOW])"), by)
}

// of selects a metric's series of the chosen services.
func of(metric string, matchers ...string) string {
	return metric + "{" + strings.Join(append([]string{`service=~"$service"`}, matchers...), ", ") + "}"
}

func inRange(counter, by string) string { return grown(counter, "$__range", by) }

func perBar(counter, by string) string { return grown(counter, "$__interval", by) }

func quantile(q float64, histogram, by string) string {
	return fmt.Sprintf("histogram_quantile(%g, %s)", q, grown(of(histogram+"_bucket"), "$__rate_interval", "le, "+by))
}

// orZero is for a count that has no series until there is something to count.
func orZero(expr string) string { return expr + " or 0 * count(swarmkit_log_head)" }
