package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/internal/connect"
	"github.com/swarmkit/swarmkit/internal/control"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/internal/reviewer"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/semconv"
)

func newReview(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "review [RUN]",
		Short: "Approve, reject or edit what agents have asked a person about",
		Long: `Go through the pending reviews, of one run and its descendants or of all. Without
a terminal, list them.

ID is a review_queue_id or a request_event_id, or a unique prefix of one. If an
agent has asked more than once under a review_queue_id, only the
request_event_id names the content that you have seen.`,
		Example: `  swarmkit review
  swarmkit review list
  swarmkit review approve 5c1f09aa --comment "checked the invoice"`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeRuns(app),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runReview(cmd.Context(), app, strings.Join(args, ""))
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use: "list [RUN]", Short: "List the pending reviews, oldest first",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeRuns(app),
		RunE: func(cmd *cobra.Command, args []string) error {
			return listReviews(cmd.Context(), app, strings.Join(args, ""))
		},
	}, newReviewShow(app),
		newAnswer(app, "approve", semconv.DecisionApproved, "Let the agent go ahead", nil),
		newAnswer(app, "reject", semconv.DecisionRejected, "Refuse what the agent asks", nil),
		newReviewEdit(app))
	return cmd
}

func runReview(ctx context.Context, app *App, run string) (err error) {
	if !app.Pretty || !app.InIsTerminal || !app.OutIsTerminal {
		return listReviews(ctx, app, run)
	}
	session := reviewer.Session{Streams: app.Streams, Run: run, Now: app.Now}
	if session.Reader, err = app.Client(connect.Reading); err != nil {
		return err
	}
	if session.Writer, err = app.Client(connect.Writing); err != nil {
		return err
	}
	return session.Go(ctx)
}

func listReviews(ctx context.Context, app *App, run string) error {
	reviews, err := call(ctx, app, connect.Reading, query.Reviews, query.ReviewsRequest{Run: run})
	switch {
	case err != nil:
		return err
	case len(reviews) == 0:
		app.Remark("No review is pending.")
	case app.Pretty:
		printReviewTable(app, reviews)
	default:
		return printJSON(app, reviews)
	}
	return nil
}

func printReviewTable(app *App, reviews []query.Review) {
	rows, deaf := make([][]string, len(reviews)), false
	for i, review := range reviews {
		id, run := shortID(review.RequestEventID), shortID(review.RunID)
		if !review.Listening {
			id, deaf = id+"*", true
		}
		rows[i] = []string{id, run, term.Age(app.Now().Sub(review.RequestedAt.Time)), term.Fit(review.Summary, max(app.Width-len(run)-len(id)-11, 20))}
	}
	app.Table([]string{"REVIEW", "RUN", ">FOR", "WHAT"}, rows)
	if deaf {
		app.Printf("%s\n", app.Paint(term.Dim, "* The producer is not listening for an answer from swarmkit."))
	}
}

// takeReviewName makes a command take the name of a review.
func takeReviewName(app *App, cmd *cobra.Command, name *query.ReviewName) *cobra.Command {
	cmd.Args = needs("ID")
	cmd.PreRun = func(_ *cobra.Command, args []string) { name.ID = args[0] }
	cmd.Flags().StringVar(&name.Run, "run", "", "the `RUN` that asked, if several share the ID")
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		reviews, _ := call(cmd.Context(), app, connect.Reading, query.Reviews, query.ReviewsRequest{}) // no store, no offers
		for _, review := range reviews {
			ids = append(ids, cobra.CompletionWithDesc(review.RequestEventID, term.Fit(review.Summary, 60)))
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

func newReviewShow(app *App) *cobra.Command {
	var name query.ReviewName
	return takeReviewName(app, &cobra.Command{
		Use: "show ID", Short: "Print a review with its reasoning and context",
		RunE: func(cmd *cobra.Command, _ []string) error {
			detail, err := call(cmd.Context(), app, connect.Reading, query.ShowReview, name)
			if err != nil {
				return err
			} else if !app.Pretty {
				return app.JSON(detail)
			}
			app.Printf("%s", reviewer.Describe(app.Streams, &detail, app.Now()))
			return nil
		},
	}, &name)
}

// newAnswer returns a command that gives one decision. prepare, if set, completes the request.
func newAnswer(app *App, verb, decision, short string, prepare func(context.Context, *control.AnswerRequest) error) *cobra.Command {
	req := control.AnswerRequest{Decision: decision}
	cmd := &cobra.Command{
		Use: verb + " ID", Short: short,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if prepare != nil {
				if err := prepare(cmd.Context(), &req); err != nil {
					return err
				}
			}
			answered, err := call(cmd.Context(), app, connect.Writing, control.Answer, req)
			if err != nil {
				return err
			} else if !app.Pretty {
				return app.JSON(answered)
			}
			app.Printf("%s\n", reviewer.Outcome(&answered))
			return nil
		},
	}
	cmd.Flags().StringVarP(&req.Comment, "comment", "m", "", "record this `TEXT` and pass it to the agent")
	return takeReviewName(app, cmd, &req.ReviewName)
}

func newReviewEdit(app *App) *cobra.Command {
	var patch, subject string
	cmd := newAnswer(app, "edit", semconv.DecisionEdited, "Let the agent go ahead with a changed subject", func(ctx context.Context, req *control.AnswerRequest) (err error) {
		switch {
		case patch != "":
			req.Patch, err = jsonArgument(app, "--patch", patch)
		case subject != "":
			req.Subject, err = jsonArgument(app, "--subject", subject)
		default:
			err = editInEditor(ctx, app, req)
		}
		return err
	})
	cmd.Long = `Change the subject of a review: in $VISUAL or $EDITOR, or by a flag. The agent gets
only the changes, as a JSON Patch, and applies them to its unmasked original.`
	cmd.Example = `  swarmkit review edit 5c1f09aa --patch '[{"op":"replace","path":"/amount","value":50}]'
  swarmkit review show 5c1f09aa | jq '.request.subject | .amount = 50' | swarmkit review edit 5c1f09aa --subject -`
	cmd.Flags().StringVar(&patch, "patch", "", "a JSON Patch (RFC 6902): `JSON`, @FILE, or - for stdin")
	cmd.Flags().StringVar(&subject, "subject", "", "the whole subject with your changes: `JSON`, @FILE, or - for stdin")
	cmd.MarkFlagsMutuallyExclusive("patch", "subject")
	return cmd
}

func jsonArgument(app *App, flag, value string) (parsed json.RawMessage, err error) {
	content := []byte(value)
	if value == "-" {
		content, err = io.ReadAll(app.In)
	} else if path, ok := strings.CutPrefix(value, "@"); ok {
		content, err = os.ReadFile(path)
	}
	if err == nil {
		parsed, err = reviewer.ParseJSON(content)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return parsed, nil
}

func editInEditor(ctx context.Context, app *App, req *control.AnswerRequest) error {
	if !app.InIsTerminal && os.Getenv("VISUAL")+os.Getenv("EDITOR") == "" {
		return errors.New("there is no terminal for an editor: use --patch or --subject")
	}
	detail, err := call(ctx, app, connect.Reading, query.ShowReview, req.ReviewName)
	if err != nil {
		return err
	}
	draft, err := reviewer.NewDraft(&detail)
	if err != nil {
		return err
	}
	defer draft.Discard()
	editor := draft.Editor(ctx)
	editor.Stdin, editor.Stdout, editor.Stderr = app.In, app.Err, app.Err
	if err := editor.Run(); err != nil {
		return fmt.Errorf("the editor failed, and nothing was recorded: %w", err)
	}
	req.ReviewName = query.ReviewName{ID: detail.RequestEventID, Run: detail.RunID}
	req.Subject, err = draft.Subject()
	return err
}
