package node

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

// settingsState is the state key of the settings that the log last ran with.
const settingsState = "settings"

// settings returns, by their keys in workspace.yaml, the settings that decide what the log keeps.
func (n *Node) settings() map[string]any {
	config := n.Workspace.Audit
	days, _ := n.Workspace.RetentionDays() // the workspace has been validated
	patterns := []string{}
	for _, pattern := range config.Patterns {
		// A pattern may spell out the secret that it hides.
		digest := n.Log.Derive("pattern", pattern.Regex)
		patterns = append(patterns, fmt.Sprintf("%s#%x", pattern.Name, digest[:4]))
	}
	policies := func(byName map[string]redact.Policy) map[string]any {
		shown := map[string]any{}
		for name, p := range byName {
			shown[name] = map[string]any{"log_inputs": p.LogInputs, "log_outputs": p.LogOutputs, "redact": p.Redact}
		}
		return shown
	}
	return map[string]any{
		"audit.level": n.Redactor.Level(), "audit.patterns": patterns, "audit.key_ref": config.KeyRef,
		"audit.tools": policies(config.Tools), "audit.skills": policies(config.Skills),
		"storage.audit.config.retention_days": days,
	}
}

// recordSettings adds an event for each setting that differs from the log's last. A new log has
// nothing to differ from.
func (n *Node) recordSettings(ctx context.Context) error {
	current, err := json.Marshal(n.settings())
	if err != nil {
		return err
	}
	last, err := n.Log.StateOnce(ctx, settingsState, current)
	if err != nil || bytes.Equal(last, current) {
		return err
	}
	var before, after map[string]json.RawMessage
	_, _ = json.Unmarshal(last, &before), json.Unmarshal(current, &after) // what cannot be read has changed
	for _, setting := range slices.Sorted(maps.Keys(after)) {
		if !bytes.Equal(before[setting], after[setting]) {
			_, err := n.Record(ctx, Note{Origin: audit.OriginSystem, Name: semconv.LogSettingsChanged, Payload: struct {
				Setting string          `json:"setting"`
				Before  json.RawMessage `json:"before"`
				After   json.RawMessage `json:"after"`
			}{setting, before[setting], after[setting]}})
			if err != nil {
				return err
			}
		}
	}
	return n.Log.SetState(ctx, settingsState, current)
}
