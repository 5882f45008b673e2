package swarmkit_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/recorder"
)

func TestAToolCallThatIsASkillIsJudgedOnceByItsCategory(t *testing.T) {
	for category, decision := range map[string]string{"persistence": "allow", "capability": "deny"} {
		sdk, events := recorder.New(t, "governance: {default: deny, rules: [{effect: allow, categories: [persistence]}]}")
		ran := false
		err := sdk.Run(t.Context(), swarmkit.RunSpec{Agent: "clerk"}, func(ctx context.Context) error {
			_, err := swarmkit.Tool(ctx, swarmkit.ToolCall{Name: "save", Skill: category}, func(context.Context) (string, error) {
				ran = true
				return "the saved text", nil
			})
			return err
		})
		require.Equal(t, decision == "allow", ran)
		require.Equal(t, ran, err == nil)
		require.Equal(t, decision, events.One(t, "tool.preflight.end").Get("decision").Str)
		require.Equal(t, decision, events.One(t, "skill_invoked").Get("policy_decision").Str)
		require.NotContains(t, events.One(t, "tool.call.end").Payload+events.One(t, "skill_invoked").Payload, "the saved text")
	}
}
