// Command go-agent is a small instrumented agent: a loop over a model and a tool, and a sub-agent
// that judges the answer. The model is scripted, so it needs no key.
//
//	swarmkit serve &
//	go run ./examples/go-agent
//	swarmkit status
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/semconv"
)

const maxTurns = 5

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "go-agent:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	sdk, err := swarmkit.Open(swarmkit.WithService("go-agent"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sdk.Close()) }()

	return sdk.Run(ctx, swarmkit.RunSpec{Agent: "support", Model: "scripted", MaxIterations: maxTurns}, func(ctx context.Context) error {
		current, _ := swarmkit.Current(ctx)
		fmt.Println("run_id:", current.ID)
		answer, err := converse(ctx, "Where is order 1042?")
		if err != nil {
			return err
		}
		verdict, err := check(ctx, answer)
		fmt.Printf("%s (%s)\n", answer, verdict.Verdict)
		return err
	})
}

// converse takes turns until the model answers without asking for a tool.
func converse(ctx context.Context, question string) (answer string, err error) {
	history := []string{question}
	for turn := 0; answer == "" && err == nil; turn++ {
		if turn == maxTurns {
			return "", errors.New("the model gave no answer")
		}
		err = swarmkit.Turn(ctx, swarmkit.TurnSpec{Messages: len(history)}, func(ctx context.Context) error {
			reply, err := callModel(ctx, history)
			if err != nil || len(reply.ToolCalls) == 0 {
				answer = reply.Text
				return err
			}
			call := swarmkit.ToolCall{Name: reply.ToolCalls[0], Arguments: json.RawMessage(`{"order":1042}`)}
			result, err := swarmkit.Tool(ctx, call, func(context.Context) (string, error) { return "shipped on Monday", nil })
			if errors.Is(err, swarmkit.ErrDenied) {
				result, err = "not something I may look up", nil // a refusal is news for the model, not a failure
			}
			history = append(history, result)
			return err
		})
	}
	return answer, err
}

// callModel is where a real agent calls its provider.
func callModel(ctx context.Context, history []string) (swarmkit.ModelReply, error) {
	newest := history[len(history)-1]
	request := swarmkit.ModelRequest{Model: "scripted", Stream: true, Input: newest, Messages: len(history), Tools: []string{"find_order"}}
	return swarmkit.CallModel(ctx, request, func(_ context.Context, call *swarmkit.ModelCall) (swarmkit.ModelReply, error) {
		reply := swarmkit.ModelReply{Usage: &semconv.Usage{Input: int64(40 * len(history)), Output: 12}}
		if len(history) == 1 {
			reply.ToolCalls = []string{"find_order"}
			return reply, nil
		}
		reply.Text = "Order 1042 was " + newest + "."
		for word := range strings.SplitAfterSeq(reply.Text, " ") {
			if err := call.Text(word); err != nil {
				return reply, err
			}
		}
		return reply, nil
	})
}

// check has a sub-agent judge the answer with a decision skill.
func check(ctx context.Context, answer string) (swarmkit.Verdict, error) {
	return swarmkit.Delegate(ctx, swarmkit.RunSpec{Agent: "checker", Task: answer}, func(ctx context.Context) (swarmkit.Verdict, error) {
		skill := swarmkit.SkillCall{ID: "answers-the-question", Category: semconv.CategoryDecision, Inputs: swarmkit.Fields{"answer": answer}}
		return swarmkit.Skill(ctx, skill, func(context.Context) (swarmkit.Verdict, error) {
			if !strings.Contains(answer, "shipped") {
				return swarmkit.Verdict{Verdict: semconv.VerdictFail, Reasoning: "It does not say where the order is."}, nil
			}
			return swarmkit.Verdict{Verdict: semconv.VerdictPass, Confidence: new(0.9), Reasoning: "It says where the order is."}, nil
		})
	})
}
