package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// installed returns the path of a program, or skips the test.
func installed(t *testing.T, program string) string {
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skip(program + " is not installed")
	}
	return path
}

// inRepository returns the absolute path of one of the project's files.
func inRepository(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("../..", name))
	require.NoError(t, err)
	return path
}

func repositoryFile(t *testing.T, name string) string {
	text, err := os.ReadFile(inRepository(t, name))
	require.NoError(t, err)
	return string(text)
}

// succeeds runs a program to its end, and returns all that it printed.
func succeeds(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s: %s", cmd, output)
	return string(output)
}

// prometheus is a real Prometheus with the project's rules.
type prometheus struct {
	t   *testing.T
	url string
}

func startPrometheus(t *testing.T, targets ...string) *prometheus {
	w, address := newWorkspace(t, ""), freeAddress(t)
	config := w.write("prometheus.yaml", fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: swarmkit, static_configs: [{targets: ["%s"]}]}]
`, inRepository(t, "dashboards/prometheus/alerts.yaml"), strings.Join(targets, `", "`)))
	process := start(t, w.program(installed(t, "prometheus"), "--config.file", config, "--storage.tsdb.path", filepath.Join(w.dir, "data"),
		"--web.listen-address", address, "--enable-feature", "exemplar-storage"))
	p := &prometheus{t, "http://" + address}
	eventually(t, "Prometheus", func() bool {
		require.True(t, process.running(), process.stderr.String())
		status, _ := request(http.MethodGet, p.url+"/-/ready", "")
		return status == http.StatusOK && p.value("count(swarmkit_metrics_timestamp_seconds)") == float64(len(targets))
	})
	return p
}

// ask sends a query, with Grafana's variables filled in.
func (p *prometheus) ask(call, query string) gjson.Result {
	query = strings.NewReplacer("$service", ".*", "$__range", "1h", "$__interval", "30m", "$__rate_interval", "30m").Replace(query)
	status, answer := request(http.MethodPost, p.url+"/api/v1/"+call, url.Values{"query": {query}}.Encode(), "Content-Type", "application/x-www-form-urlencoded")
	require.Equal(p.t, http.StatusOK, status, "%s: %s", query, answer)
	return gjson.Get(answer, "data")
}

func (p *prometheus) value(query string) float64 {
	return p.ask("query", query).Get("result.0.value.1").Float()
}

func dashboardPanels(t *testing.T, name string) []gjson.Result {
	return gjson.Get(repositoryFile(t, "dashboards/grafana/"+name+".json"), "panels").Array()
}

func panelQuery(t *testing.T, dashboard, title string) string {
	panels := dashboardPanels(t, dashboard)
	return panels[slices.IndexFunc(panels, func(p gjson.Result) bool { return p.Get("title").Str == title })].Get("targets.0.expr").Str
}

func TestDashboardsShowTheCorpusThroughPrometheus(t *testing.T) {
	t.Parallel()
	files := corpusFiles(t)
	s := newWorkspace(t, "").serve()
	// Under a second name the server is what a second node of a fleet would be: the same log again.
	_, port, _ := net.SplitHostPort(s.http)
	p := startPrometheus(t, s.http, "localhost:"+port)

	s.w.run(append([]string{"ingest"}, files...)...)
	// The recordings have no verdict, and nothing that happens now.
	live := newScript("governed")
	live.ts = time.Now().UnixMilli()
	s.post(governedRun(live) + waitingRun(newScript("waiting")))
	want, scraped := s.w.costTotals(), s.requireTotalsOfCost()
	eventually(t, "a scrape of all", func() bool {
		return p.value("min(sum by (instance) (swarmkit_runs_total))") == scraped.sum("swarmkit_runs_total") &&
			p.value("min(sum by (instance) (swarmkit_pending_reviews))") == scraped.sum("swarmkit_pending_reviews")
	})
	s.post(newScript("later").begin()) // a rate of commits needs two
	eventually(t, "a scrape of the last commit", func() bool {
		return p.value("min(swarmkit_commit_duration_seconds_count)") > scraped.sum("swarmkit_commit_duration_seconds_count")
	})

	for title, series := range map[string][2]string{
		"Cost": {"swarmkit_cost_usd_total"}, "Model calls": {"swarmkit_model_calls_total"},
		"Tokens in":  {"swarmkit_stored_tokens", `gen_ai_token_type="input"`},
		"Tokens out": {"swarmkit_stored_tokens", `gen_ai_token_type="output"`},
	} {
		require.Positive(t, want[series], title)
		require.InDelta(t, want[series], p.value(panelQuery(t, "cost", title)), 1e-8, title)
	}

	traces := map[string]bool{}
	for _, run := range s.w.runs() {
		traces[run.Get("otel_trace_id").Str] = true
	}
	for _, name := range []string{"overview", "cost", "governance", "pipeline"} {
		for _, panel := range dashboardPanels(t, name) {
			title, target := name+": "+panel.Get("title").Str, panel.Get("targets.0")
			// Without its fallback to zero, which would hide a wrong name.
			query := strings.TrimSuffix(target.Get("expr").Str, " or 0 * count(swarmkit_log_head)")
			if panel.Get("title").Str == "Stale" {
				query = strings.Replace(query, "stale", "running", 1) // the same series, ten minutes early
			}
			values := column(p.ask("query", query).Get("result").Array(), "value.1")
			require.True(t, slices.ContainsFunc(values, func(v string) bool { return v != "NaN" }), title)
			if target.Get("exemplar").Bool() {
				ids := column(p.ask("query_exemplars", query).Array(), "exemplars.0.labels.trace_id")
				require.True(t, slices.ContainsFunc(ids, func(id string) bool { return traces[id] }), "%s leads to no run: %v", title, ids)
			}
		}
	}

	for _, alert := range []string{"SwarmkitSafetySignal", "SwarmkitActionDenied", "SwarmkitRunFailed", "SwarmkitReviewWaiting", "SwarmkitModelUnpriced"} {
		eventually(t, alert, func() bool { return p.value(`ALERTS{alertstate="firing", alertname="`+alert+`"}`) == 1 })
	}
	manual := repositoryFile(t, "docs/metrics.md")
	names := regexp.MustCompile(`\b(swarmkit|gen_ai_client)_\w+`)
	for _, name := range names.FindAllString(strings.ReplaceAll(repositoryFile(t, "dashboards/prometheus/alerts.yaml"), ":swarmkit_", ":"), -1) {
		require.Positive(t, p.value("count("+name+")"), "the rules use %s", name)
	}
	suffix := regexp.MustCompile(`_(bucket|sum|count)$`)
	for series := range scraped {
		require.Contains(t, manual, suffix.ReplaceAllString(names.FindString(series), ""))
	}

	_, text := request(http.MethodGet, "http://"+s.http+"/metrics", "")
	lint := exec.Command(installed(t, "promtool"), "check", "metrics")
	lint.Stdin = strings.NewReader(text)
	succeeds(t, lint)
}

func TestAlertRulesPassPromtool(t *testing.T) {
	t.Parallel()
	rules, tests := repositoryFile(t, "dashboards/prometheus/alerts.yaml"), repositoryFile(t, "dashboards/prometheus/alerts_test.yaml")
	for _, rule := range strings.Split(rules, "- alert: ")[1:] {
		name, _, _ := strings.Cut(rule, "\n")
		require.Contains(t, rule, "action: ", name)
		require.Contains(t, tests, name)
	}
	promtool := installed(t, "promtool")
	succeeds(t, exec.Command(promtool, "check", "rules", inRepository(t, "dashboards/prometheus/alerts.yaml")))
	succeeds(t, exec.Command(promtool, "test", "rules", inRepository(t, "dashboards/prometheus/alerts_test.yaml")))
}
