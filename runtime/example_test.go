package swarmkit_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/policy"
	"github.com/swarmkit/swarmkit/runtime/workspace"
	"github.com/swarmkit/swarmkit/semconv"
)

// exampleSDK keeps events in the process. A real program calls swarmkit.Open with no options.
func exampleSDK(rules ...policy.Rule) *swarmkit.SDK {
	w := &workspace.Workspace{Governance: policy.Config{Rules: rules}}
	sdk, err := swarmkit.Open(swarmkit.WithWorkspace(w), swarmkit.WithoutDelivery())
	if err != nil {
		log.Fatal(err)
	}
	return sdk
}

func Example() {
	sdk := exampleSDK()
	defer sdk.Close()
	if _, err := sdk.Bus().Subscribe("llm.*", func(e event.Event) { fmt.Println(e.AgentID, e.Name) }); err != nil {
		fmt.Println(err)
	}

	err := sdk.Run(context.Background(), swarmkit.RunSpec{Agent: "support"}, func(ctx context.Context) error {
		return swarmkit.Turn(ctx, swarmkit.TurnSpec{Messages: 1}, func(ctx context.Context) error {
			request := swarmkit.ModelRequest{Provider: "openai", Model: "gpt-4o", Input: "Hello?"}
			_, err := swarmkit.CallModel(ctx, request, func(_ context.Context, call *swarmkit.ModelCall) (swarmkit.ModelReply, error) {
				return swarmkit.ModelReply{Text: "Hi.", Usage: &semconv.Usage{Input: 9, Output: 2}}, call.Text("Hi.")
			})
			return err
		})
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// support llm.request.prepared
	// support llm.call.start
	// support llm.stream.delta
	// support llm.stream.completed
	// support llm.output.parsed
	// support llm.call.end
}

func ExampleTool() {
	sdk := exampleSDK(policy.Rule{Effect: "deny", Actions: []string{"drop_*"}, Reason: "tables stay"})
	defer sdk.Close()
	err := sdk.Run(context.Background(), swarmkit.RunSpec{Agent: "dba"}, func(ctx context.Context) error {
		call := swarmkit.ToolCall{Name: "drop_table", Arguments: swarmkit.Fields{"table": "orders"}}
		_, err := swarmkit.Tool(ctx, call, func(context.Context) (string, error) { return "dropped", nil })
		return err
	})
	fmt.Println(errors.Is(err, swarmkit.ErrDenied), err)
	// Output: true drop_table is denied: tables stay
}

func ExampleParallel() {
	sdk := exampleSDK()
	defer sdk.Close()
	count := func(n int) func(context.Context) (int, error) {
		return func(context.Context) (int, error) { return n, nil }
	}
	err := sdk.Run(context.Background(), swarmkit.RunSpec{Agent: "lead"}, func(ctx context.Context) error {
		out, err := swarmkit.Parallel(ctx, swarmkit.Group[int]{
			Children: []swarmkit.Child[int]{
				{Spec: swarmkit.RunSpec{Agent: "security"}, Run: count(1)},
				{Spec: swarmkit.RunSpec{Agent: "style"}, Run: count(4)},
			},
			Merge: func(_ context.Context, results []swarmkit.Result[int]) (int, error) {
				return results[0].Value + results[1].Value, nil
			},
		})
		fmt.Println(out.Merged, "findings,", out.Status)
		return err
	})
	fmt.Println(err)
	// Output:
	// 5 findings, completed
	// <nil>
}
