package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/ask"
	"github.com/swarmkit/swarmkit/internal/connect"
	"github.com/swarmkit/swarmkit/internal/node"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/choose"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

func newAsk(app *App) *cobra.Command {
	var req query.BriefingRequest
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "ask QUESTION",
		Short: "Ask a language model about a run, or about recent ones",
		Long: `Put a question to the workspace's model, with totals and findings that swarmkit
has computed and the most relevant events. Only stored, redacted data is sent, and
the question is masked too. The answer cites positions in the log, and ends with
what it cost. ` + "`swarmkit why`" + ` needs no model.`,
		Example: `  swarmkit ask "why did the review swarm take 20 minutes?"
  swarmkit ask --run 9057d0e4 "what went wrong?"
  swarmkit ask --since 2h --dry-run "which agent spent most?"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if req.Question = strings.TrimSpace(strings.Join(args, " ")); req.Question == "" {
				return errors.New("ask takes a QUESTION; see `swarmkit ask --help`")
			} else if cmd.Flags().Changed("run") && req.Run == "" {
				return errors.New("the RUN is empty")
			} else if cmd.Flags().Changed("budget") && req.Budget == 0 {
				req.Budget = -1
			}
			if req.Since.IsZero() {
				req.Since = app.Now().Add(-15 * time.Minute)
			}
			return runAsk(cmd.Context(), app, req, dryRun)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&req.Run, "run", "", "ask about this `RUN` and its descendants")
	flags.Var(timeFlag{&req.Since, app.Now}, "since", "ask about the runs active since this time, such as 2h (default 15m)")
	flags.IntVar(&req.Budget, "budget", 0, fmt.Sprintf("send at most this many `TOKENS` (default %d; for Ollama %d)", ask.DefaultBudget, ask.OllamaBudget))
	flags.BoolVar(&dryRun, "dry-run", false, "print what would be sent, and send nothing")
	cmd.MarkFlagsMutuallyExclusive("run", "since")
	_ = cmd.RegisterFlagCompletionFunc("run", completeRuns(app)) // the flag exists
	return cmd
}

// briefly lends work a client, and lets go of the store when it returns.
func (a *App) briefly(ctx context.Context, work func(*api.Client) error) error {
	if server := a.Server(); server != "" {
		client, err := connect.Remote(server)
		if err != nil {
			return err
		}
		defer client.HTTP.CloseIdleConnections()
		return work(client)
	}
	ws, err := a.Workspace()
	if err != nil {
		return err
	}
	local := connect.NewLocal(ws, node.Options{})
	return errors.Join(work(local.Client(connect.Reading)), local.Close(ctx))
}

func runAsk(ctx context.Context, app *App, req query.BriefingRequest, dryRun bool) error {
	ws, err := app.Workspace()
	if err != nil {
		return err
	}
	provider, err := choose.Provider(ctx, ws, workspace.Model{})
	if _, none := errors.AsType[*model.NotConfiguredError](err); none && !dryRun {
		return fmt.Errorf("%w\nWith no model, `swarmkit why RUN` explains a run, and --dry-run shows what would be sent", err)
	} else if err != nil && !none {
		return err
	}
	budget := req.Budget
	if budget == 0 {
		if budget = ask.DefaultBudget; provider != nil && provider.Name() == "ollama" {
			budget = ask.OllamaBudget
		}
	}
	redactor, err := ws.PreviewRedactor()
	if err != nil {
		return err
	}
	req.Question = redactor.Text(req.Question)
	if req.Budget, err = ask.Room(req.Question, budget); err != nil {
		return err
	}
	var briefing ask.Briefing
	err = app.briefly(ctx, func(client *api.Client) (err error) {
		briefing, err = query.Briefing.Call(ctx, client, req)
		return err
	})
	if err != nil {
		return err
	}
	request := ask.Request(req.Question, briefing.Data)
	if dryRun {
		return printDryRun(app, request, budget)
	}
	prices, err := ws.Prices()
	if err != nil {
		return err
	}
	out := &typewriter{app: app}
	answer, err := ask.Send(ctx, provider, prices, request, model.Retry{OnRetry: func(_ int, err *model.Error, wait time.Duration) {
		out.endLine()
		app.Remark("%v. Starting again in %s.", err, term.Duration(wait))
	}}, out.write)
	if out.endLine(); err != nil {
		return err
	}
	if answer.Omitted = briefing.Omitted; !app.Pretty {
		return app.JSON(answer)
	}
	printAnswerEnd(app, &answer)
	return nil
}

func printDryRun(app *App, request model.Request, budget int) error {
	size := ask.Size(request)
	if !app.Pretty {
		return app.JSON(struct {
			Kind   string `json:"kind"`
			System string `json:"system"`
			User   string `json:"user"`
			Tokens int    `json:"estimated_tokens"`
			Budget int    `json:"budget"`
		}{"request", request.System, request.Messages[0].Text, size, budget})
	}
	app.Printf("%s\n%s\n\n%s\n%s\n", app.Paint(term.Bold, "[system]"), request.System, app.Paint(term.Bold, "[user]"), term.Block(request.Messages[0].Text))
	app.Remark("\nNothing was sent. This is about %d tokens, of a budget of %d.", size, budget)
	return nil
}

func printAnswerEnd(app *App, answer *ask.Answer) {
	app.Printf("\n")
	note := func(text string) {
		for line := range strings.SplitSeq(ansi.Wordwrap(term.Line(text), app.Width, ""), "\n") {
			app.Printf("%s\n", app.Paint(term.Dim, line))
		}
	}
	if answer.Finish != model.EndTurn {
		note("The answer ended early: " + string(answer.Finish) + ".")
	}
	if len(answer.Omitted) > 0 {
		note("Not sent: " + strings.Join(answer.Omitted, "; ") + ".")
	}
	tokens, cost := "tokens unknown", "cost unknown"
	if answer.TokensIn != nil {
		tokens = fmt.Sprintf("%d tokens in, %d out", *answer.TokensIn, *answer.TokensOut)
	}
	if answer.CostUSD != nil {
		cost = term.Dollars(answer.CostUSD)
	}
	if answer.BrokenAttempts > 0 {
		cost += ", not counting " + term.Plural(answer.BrokenAttempts, "broken attempt")
	}
	note(fmt.Sprintf("%s (%s): %s, %s", answer.Model, answer.Provider, tokens, cost))
}

// typewriter shows an answer as it streams, breaking lines between words.
type typewriter struct {
	app *App
	// word is the text since the last space, and column where the text before it ended.
	word           string
	spaces, column int
}

func (t *typewriter) write(text string) {
	if !t.app.Pretty {
		return
	}
	for _, r := range term.Block(strings.ReplaceAll(text, "\r", "")) {
		switch r {
		case '\n':
			t.flushWord()
			t.app.Printf("\n")
			t.column, t.spaces = 0, 0
		case ' ', '\t':
			t.flushWord()
			t.spaces++
		default:
			if t.word += string(r); len(t.word) >= t.app.Width { // some languages have no spaces
				t.flushWord()
			}
		}
	}
	_ = t.app.Out.Flush() // its error comes again at the last Flush
}

func (t *typewriter) flushWord() {
	if t.word == "" {
		return
	}
	width := ansi.StringWidth(t.word)
	if t.column > 0 && t.spaces > 0 && t.column+t.spaces+width > min(t.app.Width, 100) {
		t.app.Printf("\n")
		t.column, t.spaces = 0, 0
	}
	t.app.Printf("%*s%s", t.spaces, "", t.word)
	t.word, t.spaces, t.column = "", 0, t.column+t.spaces+width
}

func (t *typewriter) endLine() {
	if t.flushWord(); t.column > 0 {
		t.write("\n")
	}
}
