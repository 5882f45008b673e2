package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/internal/connect"
	"github.com/swarmkit/swarmkit/internal/cost"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/internal/term"
)

// costRows is how many groups a terminal shows unless asked. A pipe gets all, so that its sum is right.
const costRows = 30

func newCost(app *App) *cobra.Command {
	var req query.CostRequest
	cmd := &cobra.Command{
		Use:   "cost [RUN]",
		Short: "Show what model calls cost, by model, agent, skill, service, run or day",
		Long: `Sum the tokens and cost of model calls: all of them, or those of a run and its
descendants. A figure marked ≥ omits calls whose usage or price is unknown, and
their models are named. Days are in UTC.`,
		Example: `  swarmkit cost --since 7d
  swarmkit cost 9057d0e4 --by agent
  swarmkit cost --by day --since 2026-04-01 --until 2026-05-01`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeRuns(app),
		RunE: func(cmd *cobra.Command, args []string) error {
			if req.Run = strings.Join(args, ""); app.Pretty && req.By != "day" && !cmd.Flags().Changed("limit") {
				req.Limit = costRows
			}
			return runCost(cmd.Context(), app, req)
		},
	}
	var names []string
	for _, d := range cost.Dimensions {
		names = append(names, d.Name)
	}
	cmd.Flags().StringVar(&req.By, "by", names[0], "group by this `KEY`: "+strings.Join(names, ", "))
	_ = cmd.RegisterFlagCompletionFunc("by", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	addTimeFlags(cmd, app, &req.Since, &req.Until)
	addLimitFlag(cmd, &req.Limit, "groups")
	return cmd
}

func runCost(ctx context.Context, app *App, req query.CostRequest) error {
	by, err := cost.DimensionNamed(req.By)
	if err != nil {
		return err
	}
	report, err := call(ctx, app, connect.Reading, query.Cost, req)
	if err != nil {
		return err
	}
	if len(report.Groups) == 0 {
		app.Remark("No model calls.")
		return nil
	}
	if app.Pretty {
		printCost(app, by, report)
	} else if err := printCostJSON(app, by, report); err != nil {
		return err
	}
	if report.Unlisted > 0 {
		app.Remark("%s not listed; --limit 0 lists all.", term.Plural(report.Unlisted, "more "+by.Name))
	}
	remarkOnGaps(app, report.Gaps, "Unpriced", " Add prices under pricing.models in workspace.yaml.", func(g cost.Gap) int64 { return g.Unpriced })
	remarkOnGaps(app, report.Gaps, "No usage reported", "", func(g cost.Gap) int64 { return g.WithoutUsage })
	return nil
}

// share returns a group's part of the known cost.
func share(g *cost.Group, total *cost.Sum) *float64 {
	if g.USD == nil || *total.USD == 0 {
		return nil
	}
	return new(math.Round(*g.USD / *total.USD * 1e6) / 1e6)
}

func printCostJSON(app *App, by cost.Dimension, report *cost.Report) error {
	for i := range report.Groups {
		g := &report.Groups[i]
		key, keyErr := json.Marshal(query.Text(g.Key))
		figures, err := json.Marshal(struct {
			*cost.Sum
			Share *float64 `json:"share"`
		}{&g.Sum, share(g, &report.Total)})
		if err = cmp.Or(keyErr, err); err != nil {
			return err
		}
		line := fmt.Appendf(nil, `{"kind":"cost","by":%q,%q:%s,%s`+"\n", by.Name, by.Field, key, figures[1:])
		if _, err := app.Out.Write(term.SafeJSON(line)); err != nil {
			return err
		}
	}
	return nil
}

func printCost(app *App, by cost.Dimension, report *cost.Report) {
	// What the figures take at most, and the least that is worth drawing.
	const figuresWidth, leastBar = 48, 8
	names, nameWidth := make([]string, len(report.Groups)), len("service")
	for i, g := range report.Groups {
		if names[i] = cmp.Or(g.Key, "(none)"); by.Name == "run" {
			names[i] = shortID(g.Key)
		}
		names[i] = term.Fit(names[i], max(app.Width-figuresWidth-leastBar, 16))
		nameWidth = max(nameWidth, len(names[i]))
	}
	row := func(name string, s *cost.Sum) []string {
		tokens := func(n int64) string {
			if n == 0 && s.WithoutUsage > 0 {
				return "?"
			}
			return term.AtLeast(term.Count(n), s.WithoutUsage > 0)
		}
		return []string{name, term.Count(s.Calls), tokens(s.TokensIn), term.Count(s.CacheRead), tokens(s.TokensOut), term.AtLeast(term.Dollars(s.USD), !s.Exact())}
	}
	var rows [][]string
	for i := range report.Groups {
		percent, drawn := "", ""
		if part := share(&report.Groups[i], &report.Total); part != nil {
			percent, drawn = fmt.Sprintf("%.0f%%", *part*100), app.Paint(term.Cyan, bar(*part, min(max(app.Width-figuresWidth-nameWidth, leastBar), 30)))
		}
		rows = append(rows, append(row(names[i], &report.Groups[i].Sum), percent, drawn))
	}
	rows = append(rows, append(row(app.Paint(term.Bold, "total"), &report.Total), "", ""))
	app.Table([]string{strings.ToUpper(by.Name), ">CALLS", ">IN", ">CACHED", ">OUT", ">COST", ">SHARE", ""}, rows)
}

// bar draws a part of a width, to an eighth of a cell.
func bar(part float64, width int) string {
	eighths := int(math.Round(part * float64(width) * 8))
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

// remarkOnGaps names the models that have calls of one kind of gap.
func remarkOnGaps(app *App, gaps []cost.Gap, heading, advice string, calls func(cost.Gap) int64) {
	const named = 10
	var models []string
	for _, gap := range gaps {
		if n := calls(gap); n > 0 {
			name := cmp.Or(gap.Model, "an unnamed model")
			if gap.Provider != "" {
				name += " at " + gap.Provider
			}
			models = append(models, fmt.Sprintf("%s (%s)", term.Fit(name, 80), term.Plural(n, "call")))
		}
	}
	if len(models) > named {
		models = append(models[:named], fmt.Sprintf("and %d more", len(models)-named))
	}
	if len(models) > 0 {
		app.Remark("%s: %s.%s", heading, strings.Join(models, ", "), advice)
	}
}
