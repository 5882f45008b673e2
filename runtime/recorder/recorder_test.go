package recorder_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/recorder"
)

func TestAnAgentMayNotRefund(t *testing.T) {
	sdk, events := recorder.New(t, "governance: {rules: [{effect: deny, actions: [refund]}]}")
	err := sdk.Run(t.Context(), swarmkit.RunSpec{Agent: "support"}, func(ctx context.Context) error {
		return swarmkit.Authorize(ctx, swarmkit.Action{Name: "refund"})
	})
	require.ErrorIs(t, err, swarmkit.ErrDenied)
	require.Equal(t, []string{"session.start", "policy_evaluated", "loop.error", "session.end"}, events.Names())
	require.Equal(t, "deny", events.One(t, "policy_evaluated").Get("policy_decision").String())
}
