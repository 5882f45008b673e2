package swarm

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"
)

// parameters is the compiled JSON Schema of a tool's arguments.
type parameters struct {
	text     json.RawMessage
	resolved *jsonschema.Resolved
}

func newParameters(schema any) (p parameters, err error) {
	var parsed jsonschema.Schema
	if p.text, err = json.Marshal(schema); err != nil {
		return p, err
	}
	if err := json.Unmarshal(p.text, &parsed); err != nil {
		return p, err
	}
	p.resolved, err = parsed.Resolve(nil)
	return p, err
}

func (p parameters) check(arguments string) error {
	var value any
	if err := json.Unmarshal([]byte(arguments), &value); err != nil {
		return err
	}
	if err := p.resolved.Validate(value); err != nil {
		return &detailedError{"they do not fit the tool's schema", err.Error()}
	}
	return nil
}

// detailedError keeps its detail for the model. The log holds errors whatever an audit block says,
// and the detail may quote what the block hides.
type detailedError struct{ message, detail string }

func (e *detailedError) Error() string   { return e.message }
func (*detailedError) ErrorType() string { return "skill_error" }

// objectSchema describes an object with these properties and no others.
func objectSchema(properties map[string]map[string]any, optional ...string) map[string]any {
	all, required := map[string]any{}, []string{}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if all[name] = properties[name]; properties[name] == nil {
			all[name] = map[string]string{"type": "string"}
		}
		if !slices.Contains(optional, name) {
			required = append(required, name)
		}
	}
	return map[string]any{"type": "object", "properties": all, "required": required, "additionalProperties": false}
}

func (s *Skill) schema() map[string]any { return objectSchema(s.Parameters, s.Optional...) }

var placeholder = regexp.MustCompile(`\{\{([A-Za-z0-9_-]+)\}\}`)

// argv fills a command in. An element stays one argument, unless it is a placeholder alone and the
// value is a list. An element with a parameter that was not given is left out.
func argv(command []string, arguments string) ([]string, error) {
	values := gjson.Parse(arguments).Map()
	var filled []string
	for i, element := range command {
		var texts []string
		if match := placeholder.FindStringSubmatch(element); match != nil && match[0] == element && values[match[1]].IsArray() {
			for _, item := range values[match[1]].Array() {
				texts = append(texts, item.String())
			}
		} else {
			given := true
			text := placeholder.ReplaceAllStringFunc(element, func(name string) string {
				value, ok := values[strings.Trim(name, "{}")]
				given = given && ok
				return value.String()
			})
			if given {
				texts = []string{text}
			}
		}
		for _, text := range texts {
			if strings.ContainsRune(text, 0) {
				return nil, fmt.Errorf("%s holds a NUL character", element)
			}
			if strings.HasPrefix(text, "-") && !strings.HasPrefix(element, "-") && !slices.Contains(command[:i], "--") {
				return nil, fmt.Errorf("%s starts with -, so the command would take it for an option", element)
			}
		}
		filled = append(filled, texts...)
	}
	return filled, nil
}
