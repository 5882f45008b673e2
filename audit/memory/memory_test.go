package memory_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/audittest"
	"github.com/swarmkit/swarmkit/audit/memory"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestContract(t *testing.T) {
	audittest.Run(t, func(*testing.T) audittest.Opener {
		store := memory.New()
		return func() (audit.Provider, error) { return store, nil }
	})
}
