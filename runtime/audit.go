package swarmkit

import (
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

// restrict sets the audit block of a tool or skill. What the block hides stays hidden in the scopes
// beneath: there the same data turns up in prompts and other shapes that no pointer finds, so a
// block with pointers leaves them no content at all.
func (s *scope) restrict(name, category string, own *redact.Policy) {
	audit := s.run.sdk.workspace.Audit
	var combined, beneath redact.Policy
	blocks := []redact.Policy{audit.Tools[name], audit.Skills[name]}
	for _, block := range []*redact.Policy{own, s.inherited} {
		if block != nil {
			blocks = append(blocks, *block)
		}
	}
	if own != nil {
		combined = *own
	}
	for _, block := range blocks {
		if block.LogInputs == redact.None {
			combined.LogInputs = redact.None
		}
		if block.LogOutputs == redact.None {
			combined.LogOutputs = redact.None
		}
		if len(block.Redact) > 0 {
			beneath = redact.Policy{LogInputs: redact.None, LogOutputs: redact.None}
		}
	}
	if combined.LogInputs == redact.None {
		beneath.LogInputs = redact.None
	}
	if combined.LogOutputs == redact.None || combined.LogOutputs == "" && category == semconv.CategoryPersistence {
		beneath.LogOutputs = redact.None
	}
	if own != nil || s.inherited != nil {
		s.audit = &combined
	}
	if beneath.LogInputs != "" || beneath.LogOutputs != "" {
		s.inherited = &beneath
	}
}
