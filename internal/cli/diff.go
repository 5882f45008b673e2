package cli

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/internal/connect"
	"github.com/swarmkit/swarmkit/internal/explain"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/internal/term"
)

func newDiff(app *App) *cobra.Command {
	var req query.ExplainRequest
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Show where two runs diverge, and what changed in time and cost",
		Long: `Compare run B with run A, descendants included: where they first differ in model,
arguments, result, outcome, a person's decision and step, and then the change in
time, tokens and cost by step, largest first. A figure marked ~ omits calls of
unknown usage or price.`,
		Example: `  swarmkit diff 9057d0e4 b4c8431c`,
		Args:    needs("run A", "run B"), ValidArgsFunction: completeRuns(app),
		RunE: func(cmd *cobra.Command, args []string) error {
			req.Run, req.Other, req.Limit = args[0], args[1], limitForPeople(cmd, app, req.Limit, 20)
			diff, err := call(cmd.Context(), app, connect.Reading, query.Diff, req)
			if err != nil {
				return err
			}
			if app.Pretty {
				printDiff(app, &diff)
			} else if err := cmp.Or(printJSON(app, diff.Divergences), printJSON(app, diff.Steps), app.JSON(diff.Total)); err != nil {
				return err
			}
			if diff.Omitted > 0 {
				app.Remark("%s left out; --limit 0 lists all.", term.Plural(diff.Omitted, "smaller change"))
			}
			return nil
		},
	}
	addLimitFlag(cmd, &req.Limit, "steps (on a terminal: 20)")
	return cmd
}

func printDiff(app *App, diff *query.DiffResponse) {
	printHeading(app, "A  ", &diff.A.Run)
	printHeading(app, "B  ", &diff.B.Run)
	if len(diff.Divergences) == 0 {
		app.Printf("\nBoth took the same steps, and no stored argument or result differs.\n")
	}
	for _, d := range diff.Divergences {
		when := "after " + term.Plural(d.After, "common step")
		if d.After == 0 {
			when = "at the first step"
		}
		app.Printf("\n%s %s\n", app.Paint(term.Bold, "First difference in "+d.In+","), when)
		for i, place := range []explain.Place{d.A, d.B} {
			printHanging(app, "  "+"AB"[i:i+1]+"  ", term.Line(place.Summary)+cited(app, &explain.Step{Position: place.Position}))
		}
	}
	var rows [][]string
	for _, c := range diff.Steps {
		name := c.Name
		if c.AgentID != "" {
			name += " in " + c.AgentID
		}
		count := strconv.Itoa(c.A.Count)
		if c.B.Count != c.A.Count {
			count += "→" + strconv.Itoa(c.B.Count)
		}
		rows = append(rows, append([]string{name, count}, deltas(&c)...))
	}
	total := &diff.Total
	rows = append(rows,
		[]string{app.Paint(term.Dim, "run A"), "", milliseconds(total.A.DurationMS), total.A.Tokens(), total.A.Cost()},
		[]string{app.Paint(term.Dim, "run B"), "", milliseconds(total.B.DurationMS), total.B.Tokens(), total.B.Cost()},
		append([]string{app.Paint(term.Bold, "B minus A"), ""}, deltas(total)...))
	headers, room := []string{"STEP", ">CALLS", ">TIME", ">TOKENS", ">COST"}, app.Width
	for i := 1; i < len(headers); i++ {
		width := len(headers[i]) - 1
		for _, row := range rows {
			width = max(width, ansi.StringWidth(row[i]))
		}
		room -= width + 2
	}
	for _, row := range rows[:len(diff.Steps)] {
		row[0] = term.Fit(row[0], max(room, 16))
	}
	app.Printf("\n")
	app.Table(headers, rows)
}

// deltas writes a change in time, tokens and cost.
func deltas(c *explain.Change) []string {
	signed := func(delta float64, size string, exact bool) string {
		text := "+" + size
		if delta < 0 {
			text = "-" + size
		} else if delta == 0 {
			text = "·"
		}
		if !exact {
			return "~" + strings.Replace(text, "·", "0", 1)
		}
		return text
	}
	cells := []string{"?", "?", "?"}
	if c.DurationMS != nil {
		cells[0] = signed(math.Trunc(*c.DurationMS), milliseconds(new(math.Abs(*c.DurationMS))), true)
	}
	if c.Tokens != nil {
		cells[1] = signed(float64(*c.Tokens), term.Count(max(*c.Tokens, -*c.Tokens)), c.A.WithoutUsage+c.B.WithoutUsage == 0)
	}
	if c.CostUSD != nil {
		const grain = 1e9 // sums of the same costs differ in their last bits
		usd := math.Round(*c.CostUSD*grain) / grain
		cells[2] = signed(usd, term.Dollars(new(math.Abs(usd))), c.Exact())
	}
	return cells
}
