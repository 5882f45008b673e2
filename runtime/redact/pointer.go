package redact

import (
	"slices"
	"strconv"
	"strings"

	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
	"github.com/swarmkit/swarmkit/semconv"
)

const (
	removed = "[REDACTED:pointer]"
	// A removed value is also looked for elsewhere in the event, unless it is so short that it
	// would match by chance. The count bounds that search.
	minCopyBytes, maxCopies = 4, 256
	// maxStripDepth bounds the search, which reads a value once for each level above it.
	maxStripDepth = 24
)

// wrappers hold a tool's inputs or outputs, so pointers start again under them.
var wrappers = strings.Fields("inputs outputs input output arguments args kwargs result response content content_json json value subject")

// copies are members that repeat one argument of a shell call.
var copies = map[string]string{"shell_command": "command", "command_preview": "command", "shell_cwd": "cwd"}

// stripper removes what pointers name from one payload.
type stripper struct {
	r     *Redactor
	roots [][]string
	// values are the texts that were removed.
	values []string
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// strip replaces what the pointers name, and its copies, in a clean payload.
func (r *Redactor) strip(payload string, pointers []string, definition *semconv.Definition) string {
	st := stripper{r: r}
	for _, pointer := range pointers {
		steps := strings.Split(pointer, "/")[1:]
		for i := range steps {
			steps[i] = pointerEscapes.Replace(steps[i])
		}
		if len(steps) > 0 {
			st.roots = append(st.roots, steps)
		}
		if len(steps) > 1 && (steps[0] == "inputs" || steps[0] == "outputs") {
			st.roots = append(st.roots, steps[1:])
		}
	}
	payload = rewrite(payload, func(key, value string) string {
		switch {
		case key == blockKey, key == "usage":
			return value
		case definition.ClassOf(key) == semconv.Fact && copies[key] == "" && !slices.Contains(wrappers, key):
			return st.value(value, nil, 1)
		}
		return st.member(key, value, st.roots, st.roots, 0)
	})
	return r.scrub(payload, st.values, removed)
}

// member handles the value under key, which the paths may name. Inside are paths that hold within it anyway.
func (st *stripper) member(key, value string, paths, inside [][]string, depth int) string {
	if argument := copies[key]; argument != "" && value != "null" &&
		slices.ContainsFunc(st.roots, func(path []string) bool { return len(path) == 1 && path[0] == argument }) {
		return quote(removed)
	}
	if inside = slices.Clip(inside); inside == nil && slices.Contains(wrappers, key) {
		inside = slices.Clip(st.roots)
	}
	for _, path := range paths {
		if path[0] != key && (path[0] != "*" || depth == 0) {
			continue
		} else if len(path) == 1 {
			st.remember(value, 0)
			return quote(removed)
		}
		inside = append(inside, path[1:])
	}
	return st.value(value, inside, depth+1)
}

func (st *stripper) value(value string, paths [][]string, depth int) string {
	if depth > maxStripDepth {
		if len(paths) > 0 && isContainer(value) || slices.ContainsFunc(st.roots, func(path []string) bool { return strings.Contains(value, path[0]+`"`) }) {
			return quote(removed)
		}
		return value
	}
	if value[0] == '"' {
		return st.text(value, paths, depth)
	}
	index := -1
	return rewrite(value, func(key, item string) string {
		if index++; value[0] == '[' {
			// A list of records is as good as one record.
			return st.member(strconv.Itoa(index), item, paths, paths[:min(len(paths), 64)], depth)
		}
		return st.member(key, item, paths, nil, depth)
	})
}

// text follows pointers into JSON that is held in a string.
func (st *stripper) text(quoted string, paths [][]string, depth int) string {
	if !strings.ContainsAny(quoted, "{[") {
		return quoted
	}
	text := rawjson.Unquote(quoted)
	if inner, ok := st.r.embedded(text); ok {
		if changed := st.value(inner, slices.Concat(paths, st.roots), depth+1); changed != inner {
			return quote(changed)
		}
		return quoted
	}
	// A preview that was cut, or a Python repr, cannot be followed: it ends at the named key.
	for _, path := range st.roots {
		if path[0] != "*" && !strings.Contains(text, path[0]) {
			continue
		}
		key := path[len(path)-1]
		for i := len(path) - 1; i > 0 && strings.Trim(key, "*0123456789") == ""; i-- {
			key = path[i-1]
		}
		for _, spelling := range []string{`"` + key + `":`, `"` + key + `" :`, `'` + key + `':`, `"` + key + `\":`} {
			if before, after, found := strings.Cut(text, spelling); found && !onlyMarkers(after) && !isSummary(text) {
				text = before + spelling + removed
				quoted = quote(text)
			}
		}
	}
	return quoted
}

func (st *stripper) remember(value string, depth int) {
	if isContainer(value) && depth < maxStripDepth {
		for _, item := range rawjson.Items(value) {
			st.remember(item, depth+1)
		}
		return
	}
	if text := rawjson.Unquote(value); len(text) >= minCopyBytes && len(st.values) < maxCopies && !onlyMarkers(text) && !strings.Contains(removed, text) {
		st.values = append(st.values, text)
	}
}
