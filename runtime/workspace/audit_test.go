package workspace_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

func loadAudit(t *testing.T, yaml string) (*workspace.Workspace, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, workspace.ConfigFile), []byte(yaml), 0o600))
	return workspace.Load(dir)
}

func TestAuditSettingsReachTheRedactor(t *testing.T) {
	w, err := loadAudit(t, "audit:\n  patterns: [{name: staff, regex: 'EMP-\\d+'}]\n  tools:\n    crm: {log_outputs: none, redact: [/name]}\n")
	require.NoError(t, err)
	preview, err := w.PreviewRedactor()
	require.NoError(t, err)
	require.NoDirExists(t, w.State())
	e := event.Event{Name: "tool.result.ready", Payload: `{"tool_name":"crm","arguments":{"name":"Ann","by":"EMP-7"},"result_preview":"x"}`}
	require.NoError(t, preview.Event(&e, nil))
	require.JSONEq(t, `{"tool_name":"crm","arguments":{"name":"[REDACTED:pointer]","by":"[REDACTED:staff]"},"result_preview":null}`, e.Payload)

	first, err := w.Redactor()
	require.NoError(t, err)
	second, err := w.PreviewRedactor()
	require.NoError(t, err)
	require.Equal(t, first.ID("ann@example.com"), second.ID("ann@example.com"), "the key is kept")
}

func TestAuditMistakesAreNamed(t *testing.T) {
	for yaml, want := range map[string]string{
		"environment: production\naudit: {level: detailed}": "detailed is refused",
		"audit: {skills: {a: {log_input: full}}}":           "log_input",
		"audit: {tools: {a: {redact: [name]}}}":             "audit.tools.a",
	} {
		_, err := loadAudit(t, yaml)
		require.ErrorContains(t, err, want)
	}
	w, err := loadAudit(t, "audit: {key_ref: absent}")
	require.NoError(t, err)
	_, err = w.Redactor()
	require.ErrorContains(t, err, "audit.key_ref")
}
