package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
)

// Operation is one step of a JSON Patch (RFC 6902).
type Operation struct {
	Op    string          `json:"op"`
	Path  *string         `json:"path"`
	From  *string         `json:"from,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
}

// ParsePatch reads a JSON Patch.
func ParsePatch(patch json.RawMessage) (operations []Operation, err error) {
	if json.Unmarshal(patch, &operations) != nil {
		return nil, errors.New(`a patch is a JSON array such as [{"op":"replace","path":"/amount","value":50}]`)
	}
	for _, o := range operations {
		if o.Path == nil {
			return nil, fmt.Errorf("the %q operation has no path", o.Op)
		}
		for _, pointer := range []*string{o.Path, o.From} {
			if pointer != nil && *pointer != "" && (*pointer)[0] != '/' {
				return nil, fmt.Errorf("the path %q must start with /", *pointer)
			}
		}
	}
	return operations, nil
}

// Apply returns the subject after the operations. It may be any JSON value.
func Apply(subject json.RawMessage, operations []Operation) (json.RawMessage, error) {
	// The library patches only objects and arrays, so the subject goes into one.
	operations = slices.Clone(operations)
	for i := range operations {
		for _, pointer := range []**string{&operations[i].Path, &operations[i].From} {
			if *pointer != nil {
				*pointer = new("/subject" + **pointer)
			}
		}
	}
	text, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(text)
	if err != nil {
		return nil, err
	}
	const mostCopied = 8 << 20
	patched, err := patch.ApplyWithOptions(fmt.Appendf(nil, `{"subject":%s}`, subject), &jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: mostCopied})
	if err != nil {
		return nil, err
	}
	var result struct{ Subject json.RawMessage }
	if err := json.Unmarshal(patched, &result); err != nil || result.Subject == nil {
		return nil, errors.New("it removes the whole subject")
	}
	return result.Subject, nil
}
