package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/internal/usersql"
)

func (s *server) addTools() {
	add(s, "status", "List runs, open ones first and then the latest, with status, tokens and cost; and the reviews that wait for a person.", status)
	add(s, "why", "Explain a run and its descendants: the outcome, then findings (cause of failure, where the time went, loops, retries, "+
		"costliest calls), then its verdicts, policy decisions, approvals, safety signals and failures in order. Each cites event positions.", why)
	add(s, "trace", "List a run's spans as a tree, parents first, with times, tokens and cost. In a large run the short spans are folded.", trace)
	add(s, "diff", "Compare two runs: totals, where they first diverge, and the change in time, tokens and cost by step.", diff)
	add(s, "cost", "Sum the tokens and cost of model calls: the total, then groups with the dearest first.", cost)
	add(s, "events", "Read stored events in order of arrival, or a run's in time order. To read the event at position N, give after_position N-1 and limit 1.", events)
	add(s, "sql", "Run one read-only SELECT (DuckDB dialect) over the views events, runs, model_calls, tool_calls and reviews. "+
		"DESCRIBE a view to see its columns. The first line names the columns, and each further line is a row.", sql)
}

type statusInput struct {
	Run         string `json:"run,omitempty" jsonschema:"only this run"`
	All         bool   `json:"all,omitempty" jsonschema:"list child runs too"`
	Status      string `json:"status,omitempty" jsonschema:"running, waiting, stale, completed, partial, failed, timeout, cancelled or incomplete"`
	Agent       string `json:"agent,omitempty"`
	Service     string `json:"service,omitempty"`
	Environment string `json:"environment,omitempty"`
	Limit       int    `json:"limit,omitempty" jsonschema:"the most runs; default 20"`
}

func status(ctx context.Context, client *api.Client, in statusInput, out *result) error {
	limit, err := limitOf(in.Limit, 20)
	if err != nil {
		return err
	}
	resp, err := query.Status.Call(ctx, client, query.StatusRequest{
		Run: in.Run, All: in.All, Status: in.Status, Agent: in.Agent, Service: in.Service, Environment: in.Environment, Limit: limit,
	})
	addAll(out, resp.Runs...)
	addAll(out, resp.Reviews...)
	out.cut(resp.More, "there are more runs than the limit of %d", limit)
	return err
}

type runInput struct {
	Run   string `json:"run" jsonschema:"a run id, or a unique prefix of one"`
	Limit int    `json:"limit,omitempty" jsonschema:"the most steps or spans; default 50"`
}

func explained[Resp any](ctx context.Context, client *api.Client, call api.Endpoint[query.ExplainRequest, Resp], req query.ExplainRequest) (resp Resp, err error) {
	if req.Limit, err = limitOf(req.Limit, 50); err != nil {
		return resp, err
	}
	return call.Call(ctx, client, req)
}

func why(ctx context.Context, client *api.Client, in runInput, out *result) error {
	resp, err := explained(ctx, client, query.Why, query.ExplainRequest{Run: in.Run, Limit: in.Limit})
	// What matters most goes first, since the end may be cut.
	addAll(out, resp.Outcome)
	addAll(out, resp.Findings...)
	addAll(out, resp.Chain...)
	out.cut(resp.Omitted > 0, "%d lesser steps are past the limit", resp.Omitted)
	return err
}

func trace(ctx context.Context, client *api.Client, in runInput, out *result) error {
	resp, err := explained(ctx, client, query.Trace, query.ExplainRequest{Run: in.Run, Limit: in.Limit})
	if resp.Link != "" {
		addAll(out, map[string]string{"kind": "link", "url": resp.Link})
	}
	addAll(out, resp.Rows...)
	return err
}

type diffInput struct {
	A     string `json:"a" jsonschema:"the run to compare with"`
	B     string `json:"b" jsonschema:"the run whose changes are wanted"`
	Limit int    `json:"limit,omitempty" jsonschema:"the most steps; default 50"`
}

func diff(ctx context.Context, client *api.Client, in diffInput, out *result) error {
	resp, err := explained(ctx, client, query.Diff, query.ExplainRequest{Run: in.A, Other: in.B, Limit: in.Limit})
	addAll(out, resp.Total)
	addAll(out, resp.Divergences...)
	addAll(out, resp.Steps...)
	out.cut(resp.Omitted > 0, "%d smaller changes are past the limit", resp.Omitted)
	return err
}

// instant reads an age or a time. The empty text is no bound.
func instant(text string) (time.Time, error) {
	if age, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-age), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil && text != "" {
		return at, fmt.Errorf("since is %q: use an age such as 15m or 48h, or an RFC 3339 time", text)
	}
	return at, nil
}

type costInput struct {
	Run   string `json:"run,omitempty" jsonschema:"only calls of this run and its descendants"`
	By    string `json:"by,omitempty" jsonschema:"model (the default), agent, skill, service, run or day"`
	Since string `json:"since,omitempty" jsonschema:"an age such as 15m or 48h, or an RFC 3339 time"`
	Limit int    `json:"limit,omitempty" jsonschema:"the most groups; default 30"`
}

func cost(ctx context.Context, client *api.Client, in costInput, out *result) error {
	limit, limitErr := limitOf(in.Limit, 30)
	since, err := instant(in.Since)
	if err = errors.Join(limitErr, err); err != nil {
		return err
	}
	report, err := query.Cost.Call(ctx, client, query.CostRequest{Run: in.Run, By: cmp.Or(in.By, "model"), Since: since, Limit: limit})
	if err != nil {
		return err
	}
	addAll(out, report.Total)
	addAll(out, report.Groups...)
	out.cut(report.Unlisted > 0, "%d more groups are past the limit, but in the total", report.Unlisted)
	return nil
}

type eventsInput struct {
	Run    string   `json:"run,omitempty" jsonschema:"only events of this run and its descendants"`
	Names  []string `json:"names,omitempty" jsonschema:"event names, in which * matches anything, such as tool.*"`
	Agents []string `json:"agents,omitempty"`
	Skills []string `json:"skills,omitempty" jsonschema:"skills or tools"`
	Fields []string `json:"filters,omitempty" jsonschema:"each is key=value, where key is a field such as service or a dotted path in the payload"`
	Since  string   `json:"since,omitempty" jsonschema:"an age such as 15m or 48h, or an RFC 3339 time"`
	After  int64    `json:"after_position,omitempty" jsonschema:"only events after this position"`
	Skip   int      `json:"skip,omitempty" jsonschema:"pass over this many events first"`
	Limit  int      `json:"limit,omitempty" jsonschema:"the most events; default 30"`
}

var errEnough = errors.New("enough events")

func events(ctx context.Context, client *api.Client, in eventsInput, out *result) error {
	limit, err := limitOf(in.Limit, 30)
	if err != nil {
		return err
	}
	req := query.EventsRequest{Run: in.Run, Names: in.Names, Agents: in.Agents, Skills: in.Skills, Fields: in.Fields}
	if req.Since, err = instant(in.Since); err != nil {
		return err
	}
	if in.Run == "" {
		req.From.After = in.After
	}
	passed := 0
	err = query.ReadEvents(ctx, client, req, func() {}, func(line []byte, _ bool) error {
		if line == nil || gjson.GetBytes(line, "position").Int() <= in.After {
			return nil
		} else if passed++; passed <= in.Skip {
			return nil
		}
		if limit--; limit < 0 || !out.addLine(line) {
			out.dropped = 0
			out.cut(true, "there are more events: repeat the call with skip %d", passed-1)
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

type sqlInput struct {
	Query string `json:"query"`
	Limit int    `json:"limit,omitempty" jsonschema:"the most rows; default 100"`
}

func sql(ctx context.Context, client *api.Client, in sqlInput, out *result) error {
	limit, err := limitOf(in.Limit, 100)
	if err != nil {
		return err
	}
	resp, err := query.SQL(ctx, client, usersql.Request{SQL: in.Query, Limit: limit})
	names := make([]string, len(resp.Columns))
	for i, column := range resp.Columns {
		names[i] = column.Name
	}
	addAll(out, names)
	addAll(out, resp.Rows...)
	out.cut(resp.Cut != "", "%s", resp.Cut)
	return err
}
