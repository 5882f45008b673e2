package policy

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// condition is one entry of a rule's arguments.
type condition struct {
	path    []string
	pattern *regexp.Regexp
}

func compileConditions(patterns map[string]string) ([]condition, error) {
	var conditions []condition
	for pointer, pattern := range patterns {
		if !jsontext.Pointer(pointer).IsValid() {
			return nil, fmt.Errorf("arguments has %q: use a JSON pointer, such as /command", pointer)
		}
		re, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("arguments[%s]: %w", pointer, err)
		}
		conditions = append(conditions, condition{slices.Collect(jsontext.Pointer(pointer).Tokens()), re})
	}
	return conditions, nil
}

// arguments decodes an action's arguments when a rule first looks at them.
type arguments struct {
	text    []byte
	decoded bool
	// unclear is set for JSON that is invalid or repeats a key: a tool might read anything in it.
	unclear bool
	value   any
}

// meet reports whether the arguments meet every condition. Doubt counts against the action: it
// matches a rule that restricts, and does not match one that allows.
func (a *arguments) meet(conditions []condition, allows bool) bool {
	if len(conditions) == 0 {
		return true
	}
	if !a.decoded && len(a.text) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(a.text))
		decoder.UseNumber()
		a.decoded, a.unclear = true, !jsontext.Value(a.text).IsValid() || decoder.Decode(&a.value) != nil
	}
	if a.unclear {
		return !allows
	}
	for _, c := range conditions {
		values := find(a.value, c.path)
		hits := 0
		for _, value := range values {
			if c.pattern.MatchString(text(value)) {
				hits++
			}
		}
		if hits == 0 || allows && hits < len(values) {
			return false
		}
	}
	return true
}

// find ignores the case of keys, as encoding/json does when a tool decodes its arguments.
func find(value any, path []string) (found []any) {
	if len(path) == 0 {
		return []any{value}
	}
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			if strings.EqualFold(key, path[0]) {
				found = append(found, find(member, path[1:])...)
			}
		}
	case []any:
		if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(value) {
			return find(value[i], path[1:])
		}
	}
	return found
}

// text returns a string as it is, and any other value as compact JSON.
func text(value any) string {
	if s, ok := value.(string); ok {
		return s
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSuffix(b.String(), "\n")
}
