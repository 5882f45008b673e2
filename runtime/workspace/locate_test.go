package workspace_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/runtime/workspace"
)

func TestAMistakeIsReportedWithItsFileLineAndKey(t *testing.T) {
	for config, want := range map[string]string{
		"environment: dev\naudit:\n  depth: minimal\n":                                `workspace.yaml:3: unknown field "depth" at audit.depth`,
		"environment: dev\nstale_after: soon\n":                                       "workspace.yaml:2: expected a duration such as 30s at stale_after",
		"pricing:\n  models:\n    - model: m\n      input: cheap\n":                   "workspace.yaml:4: expected a number at pricing.models[0].input",
		"governance:\n  rules:\n    - effect: deny\n    - id: a\n      effect: maybe": `workspace.yaml:5: governance.rules[1].effect is "maybe"`,
		"governance:\n  rules:\n    - effect: deny\n    - id: a\n":                    `workspace.yaml:4: governance.rules[1].effect is ""`,
		"environment: dev\ngovernance:\n  rules: all\n":                               "workspace.yaml:3: string was used where sequence is expected at governance.rules",
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, workspace.ConfigFile), []byte(config), 0o600))
		_, err := workspace.Load(dir)
		require.ErrorContains(t, err, want)
	}
}
