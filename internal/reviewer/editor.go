package reviewer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/internal/query"
)

// Draft is a review's subject in a file, for a person to edit.
type Draft struct {
	path string
	// text is set for a subject that is a string, which is edited as it reads, not as JSON.
	text, endsInNewline bool
}

// NewDraft writes the subject to a file that only this user can read.
func NewDraft(d *query.ReviewDetail) (*Draft, error) {
	if !d.Editable {
		return nil, errors.New(cmp.Or(d.NotListening, "the agent takes only an approval or a rejection for this review"))
	}
	subject := gjson.GetBytes(d.Request, "subject")
	draft, name, content := &Draft{}, "swarmkit-review-*.json", string(indented(subject.Raw))
	if subject.Type == gjson.String {
		name, content = "swarmkit-review-*.txt", subject.Str
		draft.text, draft.endsInNewline = true, strings.HasSuffix(content, "\n")
	}
	file, err := os.CreateTemp("", name)
	if err != nil {
		return nil, err
	}
	draft.path = file.Name()
	_, err = file.WriteString(strings.TrimSuffix(content, "\n") + "\n")
	if err = errors.Join(err, file.Close()); err != nil {
		draft.Discard()
		return nil, err
	}
	return draft, nil
}

// Editor returns the command that opens the draft in the user's editor.
func (d *Draft) Editor(ctx context.Context) *exec.Cmd {
	// As with git, the variable is shell text, so that it may have arguments.
	return exec.CommandContext(ctx, "sh", "-c", cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")+` "$1"`, "sh", d.path)
}

// Subject returns the draft as it has been saved.
func (d *Draft) Subject() (json.RawMessage, error) {
	content, err := os.ReadFile(d.path)
	if err != nil {
		return nil, err
	}
	if !d.text {
		return ParseJSON(content)
	}
	if !d.endsInNewline {
		content = bytes.TrimSuffix(content, []byte("\n"))
	}
	return json.Marshal(string(content))
}

// Discard removes the file.
func (d *Draft) Discard() { _ = os.Remove(d.path) } // it is in the temporary folder anyway

// ParseJSON checks a JSON value that a person has written.
func ParseJSON(content []byte) (value json.RawMessage, err error) {
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	err = json.Unmarshal(content, &value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("not JSON at line %d: %w", 1+bytes.Count(content[:syntax.Offset], []byte("\n")), err)
	}
	return value, err
}
