// Command asker is an agent for tests of review and stop. It prints a JSON line for each thing that
// happens to it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"os"
	"time"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/redact"
)

var (
	runID    = flag.String("run", "r1", "the run's id")
	subject  = flag.String("subject", `{"to":"ann@example.com","amount":500,"order":9007199254740993}`, "what to have approved")
	key      = flag.String("key", "refund", "the review's key")
	deadline = flag.Duration("deadline", 0, "how long a person has")
	noWait   = flag.Bool("no-wait", false, "end instead of waiting")
	rounds   = flag.Int("rounds", 1, "how often to ask")
)

type line = swarmkit.Fields

func say(what string, more line) {
	more["what"], more["at"] = what, time.Now().UnixNano()
	_ = json.NewEncoder(os.Stdout).Encode(more) // a test that has gone needs nothing more
}

func asking() swarmkit.Asking {
	a := swarmkit.Asking{Key: *key, NoWait: *noWait, Waiting: func(id string) { say("waiting", line{"id": id}) }}
	if *deadline != 0 {
		a.Deadline = time.Now().Add(*deadline)
	}
	return a
}

func review(ctx context.Context) error {
	for range *rounds {
		answer, err := swarmkit.RequestReview(ctx, swarmkit.Review{
			Summary: "refund for order 7", Subject: json.RawMessage(*subject), Asking: asking(),
			Verdict: swarmkit.Verdict{Verdict: "needs-review", Confidence: new(0.62), Reasoning: "The amount is above the usual."},
		})
		if err != nil && !errors.Is(err, swarmkit.ErrDenied) {
			return err
		}
		say("answer", line{"open": err == nil, "decision": answer.Decision, "by": answer.By, "comment": answer.Comment, "expired": answer.Expired, "subject": answer.Subject})
	}
	return nil
}

func confirm(ctx context.Context) error {
	call := swarmkit.ToolCall{Name: "deploy", Arguments: line{"target": "eu", "owner": "Ann Lee"}, Audit: &redact.Policy{Redact: []string{"/owner"}}}
	_, err := swarmkit.Tool(swarmkit.WithAsking(ctx, asking()), call, func(context.Context) (string, error) {
		say("deployed", line{})
		return "ok", nil
	})
	return err
}

func work(ctx context.Context) error {
	run, _ := swarmkit.Current(ctx)
	say("working", line{"trace": run.TraceID})
	for {
		if err := swarmkit.Check(ctx); err != nil {
			say("interrupted", line{"error": err.Error()})
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

func main() {
	flag.Parse()
	sdk, err := swarmkit.Open()
	if err != nil {
		log.Fatal(err)
	}
	body := map[string]func(context.Context) error{
		"review": review, "confirm": confirm, "work": work,
		"delegate": func(ctx context.Context) error {
			return sdk.Run(ctx, swarmkit.RunSpec{Agent: "helper", ID: *runID + "-child"}, work)
		},
	}[flag.Arg(0)]
	err = sdk.Run(context.Background(), swarmkit.RunSpec{Agent: "clerk", ID: *runID, TraceID: "trace-of-" + *runID, Topology: "refunds"}, body)
	if err = errors.Join(err, sdk.Close()); err != nil {
		log.Fatal(err)
	}
}
