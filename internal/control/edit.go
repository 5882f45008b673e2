package control

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/tidwall/gjson"
	"github.com/wI2L/jsondiff"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/gate"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/runtime/event"
)

// marker matches what redaction leaves in the place of a value.
var marker = regexp.MustCompile(`\[(REDACTED|CUT):[^\]]*\]`)

// patchOf returns an edit as the patch that the agent will apply to its original. The patch is
// stored and read from the log, so it may hold neither a marker nor anything that needs one.
func (d *Desk) patchOf(request *audit.Record, req AnswerRequest) (patch json.RawMessage, err error) {
	if !query.Editable(request) {
		return nil, errors.New("the agent takes only an approval or a rejection for this review")
	}
	subject := gjson.Get(request.Payload, "subject")
	shown := json.RawMessage(subject.Raw)
	if patch = req.Patch; patch == nil {
		if patch, err = difference(shown, req.Subject); err != nil {
			return nil, err
		}
	}
	operations, err := gate.ParsePatch(patch)
	if err != nil {
		return nil, err
	}
	edited, err := gate.Apply(shown, operations)
	if err != nil {
		return nil, fmt.Errorf("the patch does not fit the subject: %w", err)
	}
	if jsonpatch.Equal(fmt.Appendf(nil, "[%s]", shown), fmt.Appendf(nil, "[%s]", edited)) {
		return nil, errors.New("it changes nothing; approve instead")
	}
	if patch, err = json.Marshal(operations); err != nil {
		return nil, err
	}
	masked, err := d.Redactor.JSON(string(patch)) // which also spells out any escaped marker
	if err != nil {
		return nil, err
	}
	// Some values are secret by the key that they stand under, which only the result shows.
	whole := request.Payload[:subject.Index] + string(edited) + request.Payload[subject.Index+len(subject.Raw):]
	result := event.Event{Name: request.Name, Payload: whole, Level: request.Level}
	if err := d.Redactor.Payload(&result, nil); err != nil {
		return nil, err
	}
	if !jsonpatch.Equal(patch, []byte(masked)) || !jsonpatch.Equal([]byte(whole), []byte(result.Payload)) || fillsRemoved(shown, operations) {
		return nil, errors.New("it brings in a value that the log must mask, so the agent would not get it; reject with a comment instead")
	}
	if found := marker.FindString(masked); found != "" {
		return nil, fmt.Errorf("it would write %s in the place of the real value; leave that value as it is, or replace all of it", found)
	}
	return patch, nil
}

// fillsRemoved reports whether a value is put where an audit block has removed one. The block may be
// known only to the agent.
func fillsRemoved(shown json.RawMessage, operations []gate.Operation) bool {
	for _, o := range operations {
		if o.Value != nil {
			if _, err := gate.Apply(shown, []gate.Operation{{Op: "test", Path: o.Path, Value: []byte(`"[REDACTED:pointer]"`)}}); err == nil {
				return true
			}
		}
	}
	return false
}

func difference(before, after json.RawMessage) (json.RawMessage, error) {
	patch, err := jsondiff.CompareJSON(before, after, jsondiff.LCS(), jsondiff.UnmarshalFunc(func(text []byte, into any) error {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber() // a float would round long ids
		return decoder.Decode(into)
	}))
	if err != nil {
		return nil, err
	}
	return json.Marshal(patch)
}
