// Command agent drives the SDK from a process of its own, for tests that set its environment or kill it.
//
//	agent swarm RUN DELTAS   runs the sample swarm once
//	agent loop RUN           works until it is killed, and prints "NAME STEP" as each call returns
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/swarmkit/swarmkit/internal/sample"
	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/semconv"
)

func main() {
	sdk, err := swarmkit.Open(swarmkit.WithConfirmer(sample.Approve))
	if err != nil {
		log.Fatal(err)
	}
	switch os.Args[1] {
	case "swarm":
		deltas, _ := strconv.Atoi(os.Args[3])
		err = sample.Run(context.Background(), sdk, os.Args[2], deltas)
	case "loop":
		err = sdk.Run(context.Background(), swarmkit.RunSpec{Agent: "looper", ID: os.Args[2]}, loop)
	}
	if err = errors.Join(err, sdk.Close()); err != nil {
		log.Fatal(err)
	}
}

func loop(ctx context.Context) error {
	for step := 0; ; step++ {
		args := swarmkit.Fields{"step": step}
		work := func(context.Context) (int, error) {
			time.Sleep(200 * time.Microsecond)
			return step, nil
		}
		var name string
		var err error
		switch step % 4 {
		case 0:
			name = semconv.ToolCallEnd
			_, err = swarmkit.Tool(ctx, swarmkit.ToolCall{Name: "work", Arguments: args}, work)
		case 1:
			name = semconv.SkillInvoked
			_, err = swarmkit.Skill(ctx, swarmkit.SkillCall{ID: "work", Inputs: args}, work)
		case 2:
			name = semconv.PolicyEvaluated
			_, err = swarmkit.EvaluateAction(ctx, swarmkit.Action{Name: "work", Arguments: args})
		default:
			name = "progress"
			err = swarmkit.RecordEvent(ctx, name, swarmkit.Fields{"inputs": args})
		}
		if err != nil {
			return err
		}
		fmt.Println(name, step)
	}
}
