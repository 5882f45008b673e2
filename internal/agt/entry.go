package agt

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
)

// entry is the collector's LogEntryRequest. The collector gives it an id and a time of its own and
// drops event_type, so the name is also the action, and our id and time are in data.
type entry struct {
	EventType string `json:"event_type"`
	AgentDID  string `json:"agent_did"`
	Action    string `json:"action"`
	Resource  string `json:"resource,omitempty"`
	Outcome   string `json:"outcome"`
	TraceID   string `json:"trace_id"`
	Data      data   `json:"data"`
}

type data struct {
	EventID   string       `json:"event_id"`
	Timestamp string       `json:"timestamp"`
	Position  int64        `json:"position"`
	LogID     string       `json:"log_id"`
	RunID     string       `json:"run_id"`
	Origin    audit.Origin `json:"origin"`
	// Payload is left out, and PayloadRefused set, if the collector would not take it.
	Payload        json.RawMessage `json:"payload,omitempty"`
	PayloadRefused bool            `json:"payload_refused,omitempty"`
}

func entryOf(r *audit.Record, logID string) entry {
	did := r.AgentID
	if !strings.HasPrefix(did, "did:") {
		did = "did:swarmkit:" + strings.ReplaceAll(url.QueryEscape(cmp.Or(did, "unknown")), "+", "%20")
	}
	trace, _ := r.Trace()
	return entry{
		EventType: r.Name, AgentDID: did, Action: r.Name, Resource: r.ScopeID, Outcome: outcomeOf(r), TraceID: hex.EncodeToString(trace[:]),
		Data: data{
			EventID: r.ID.String(), Timestamp: time.Unix(0, r.Time).UTC().Format(audit.TimeFormat), Position: r.Position,
			LogID: logID, RunID: r.RunID, Origin: r.Origin, Payload: json.RawMessage(r.Payload),
		},
	}
}

// outcomeOf uses the collector's words. Left to itself, it would call every entry a success.
func outcomeOf(r *audit.Record) string {
	outcome := "success"
	if strings.HasSuffix(r.Name, "failed") || strings.HasSuffix(r.Name, "error") || strings.HasSuffix(r.Name, "timeout") {
		outcome = "failure"
	}
	gjson.Parse(r.Payload).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "status", "decision", "policy_decision", "verdict":
			switch strings.ToLower(cmp.Or(value.Get("code").Str, value.Str)) {
			case "deny", "denied", "reject", "rejected":
				outcome = "denied"
			case "fail", "failed", "failure", "error", "timeout":
				outcome = "failure"
			}
		case "error":
			if value.IsObject() || value.Str != "" {
				outcome = "failure"
			}
		case "is_error":
			if value.Bool() {
				outcome = "failure"
			}
		}
		return outcome != "denied"
	})
	return outcome
}
