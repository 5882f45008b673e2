package redact

import (
	"cmp"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
)

// maxSecrets bounds the search for bare copies of a payload's secrets.
const maxSecrets = 32

// secrets are masked values that were known only by what stood beside them. The same payload may
// repeat one bare, as an error does that quotes a password.
type secrets []string

func (s *secrets) note(value, rule string) {
	if s == nil || len(*s) == maxSecrets || rule == "email" || !looksRandom(value, 6) || strings.Contains(value, "[") || slices.Contains(*s, value) {
		return
	}
	*s = append(*s, strings.Clone(value))
}

// scrubSecrets masks the bare copies of what the walk found.
func (r *Redactor) scrubSecrets(value string, found secrets) string {
	return r.scrub(value, slices.DeleteFunc(found, func(s string) bool { return !strings.Contains(value, s) }), marker(secret.rule))
}

// vocabulary lists the members that a removed value may equal by chance, and that readers act on.
var vocabulary = strings.Fields("tool_name model skill_category status verdict decision policy_decision argument_keys " + blockKey)

// scrub replaces the texts wherever the strings of a clean payload hold them.
func (r *Redactor) scrub(payload string, texts []string, with string) string {
	if len(texts) == 0 {
		return payload
	}
	slices.SortFunc(texts, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, text := range slices.Compact(texts) {
		quoted := quote(text)
		pairs = append(pairs, text, with, quoted[1:len(quoted)-1], with)
	}
	replacer := strings.NewReplacer(pairs...)
	return rewrite(payload, func(key, value string) string {
		if isIDKey(key) || slices.Contains(vocabulary, key) {
			return value
		}
		return r.scrubValue(value, replacer, 0)
	})
}

func (r *Redactor) scrubValue(value string, replacer *strings.Replacer, depth int) string {
	if value[0] != '"' {
		if depth > maxStripDepth && isContainer(value) && replacer.Replace(value) != value {
			return quote(removed)
		} else if depth > maxStripDepth {
			return value
		}
		return rewrite(value, func(_, item string) string { return r.scrubValue(item, replacer, depth+1) })
	}
	text := rawjson.Unquote(value)
	if inner, ok := r.embedded(text); ok {
		if changed := r.scrubValue(inner, replacer, depth+1); changed != inner {
			return quote(changed)
		}
	} else if changed := replacer.Replace(text); changed != text {
		return quote(r.Text(changed))
	}
	return value
}
