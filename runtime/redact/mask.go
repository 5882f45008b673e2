package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
)

// span is a part of a text that a rule wants masked.
type span struct {
	start, end int
	rule       string
}

const (
	// maxUnescapes is how many layers of escaping are looked through.
	maxUnescapes = 8
	// maxRounds bounds masking a masked text again, which can find a secret that another had touched.
	maxRounds = 6
	// previewBytes is the length from which a text may be a preview that was cut without a sign.
	previewBytes = 100
)

// Text masks any text. It returns s itself when there is nothing to mask or repair.
func (r *Redactor) Text(s string) string { return r.mask(repair(s), false) }

// ID masks an identifier. Its markers carry a digest, so different ids stay different.
func (r *Redactor) ID(s string) string {
	if !utf8.ValidString(s) {
		return r.mask(repair(s), true) + "#" + r.digest(s)
	}
	return r.mask(s, true)
}

// Field masks a value knowing its key, which may say that the value is a secret or an id.
func (r *Redactor) Field(key, value string) string {
	if name := nameOf(key); name.hides(value) {
		return marker(name.rule)
	}
	if isIDKey(key) {
		return r.ID(value)
	}
	return r.Text(value)
}

func isIDKey(key string) bool {
	key = strings.TrimSuffix(key, "s")
	return strings.HasSuffix(key, "_id") || strings.HasSuffix(key, ".id")
}

func repair(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

func (r *Redactor) mask(s string, distinct bool) string { return r.maskNoting(s, distinct, nil) }

// maskNoting is mask, and adds the secrets to found if that is not nil.
func (r *Redactor) maskNoting(s string, distinct bool, found *secrets) string {
	for range maxRounds {
		spans := r.find(s, len(s) >= previewBytes)
		if len(spans) == 0 {
			break
		}
		for _, sp := range spans {
			found.note(s[sp.start:sp.end], sp.rule)
		}
		s = r.replace(s, spans, distinct)
	}
	return s
}

// replace puts markers in place of sorted, disjoint spans.
func (r *Redactor) replace(s string, spans []span, distinct bool) string {
	var b strings.Builder
	b.Grow(len(s) + 32)
	done := 0
	for _, sp := range spans {
		b.WriteString(s[done:sp.start])
		if distinct {
			sp.rule += "#" + r.digest(s[sp.start:sp.end])
		}
		b.WriteString(marker(sp.rule))
		done = sp.end
	}
	b.WriteString(s[done:])
	return b.String()
}

// find returns what to mask in s, sorted and disjoint. Open means that s may have been cut short.
func (r *Redactor) find(s string, open bool) []span {
	spans := r.findEscaped(s, open, maxUnescapes)
	if len(spans) < 2 {
		return spans
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := spans[:1]
	for _, sp := range spans[1:] {
		if last := &merged[len(merged)-1]; sp.start < last.end {
			last.end = max(last.end, sp.end)
		} else {
			merged = append(merged, sp)
		}
	}
	return merged
}

// findEscaped scans s and then what its escapes stand for. Secrets are replaced where they stand,
// so JSON inside a string stays JSON.
func (r *Redactor) findEscaped(s string, open bool, layers int) []span {
	sc := scanner{s: s, open: open}
	sc.run()
	spans := sc.spans
	if len(r.patterns) > 0 {
		spans = r.findPatterns(s, spans)
	}
	if !sc.escapes || layers == 0 {
		return spans
	}
	plain := make([]byte, 0, len(s))
	for i := 0; i < len(s); {
		plain, i = appendUnescaped(plain, s, i)
	}
	inner := r.findEscaped(string(plain), open, layers-1)
	slices.SortStableFunc(inner, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var unit [utf8.UTFMax]byte
	i, offset := 0, 0
	advance := func(to int) int {
		for offset < to {
			var b []byte
			b, i = appendUnescaped(unit[:0], s, i)
			offset += len(b)
		}
		return i
	}
	for _, sp := range inner {
		if sp.end > offset {
			start := advance(sp.start)
			spans = append(spans, span{start, advance(sp.end), sp.rule})
		}
	}
	return spans
}

// appendUnescaped appends what the byte, backslash escape or percent escape at s[i] stands for.
func appendUnescaped(b []byte, s string, i int) ([]byte, int) {
	if s[i] == '\\' || s[i] == '%' {
		if r, size := escapeAt(s, i); size > 0 {
			return utf8.AppendRune(b, r), i + size
		}
	}
	return append(b, s[i]), i + 1
}

func escapeAt(s string, i int) (r rune, size int) {
	switch {
	case s[i] == '%':
		if r = rawjson.Hex(s, i+1, 2); r >= ' ' && r < utf8.RuneSelf {
			return r, 3
		}
		return 0, 0
	case at(s, i+1) == '\'':
		return '\'', 2
	}
	return rawjson.Escape(s, i)
}

// findPatterns adds the matches of the user's patterns. Markers are left out of the search.
func (r *Redactor) findPatterns(s string, spans []span) []span {
	var markers [][]int
	if strings.Contains(s, "[REDACTED") || strings.Contains(s, cutPrefix) {
		markers = anyMarker.FindAllStringIndex(s, -1)
	}
	from := 0
	for _, m := range append(markers, []int{len(s), len(s)}) {
		for _, rule := range r.patterns {
			group := 2 * max(0, rule.SubexpIndex("secret"))
			for _, match := range rule.FindAllStringSubmatchIndex(s[from:m[0]], -1) {
				if match[group] < match[group+1] {
					spans = append(spans, span{from + match[group], from + match[group+1], rule.name})
				}
			}
		}
		from = m[1]
	}
	return spans
}

const cutPrefix = "[CUT:"

var anyMarker = regexp.MustCompile(`\[REDACTED(:[\w#-]{1,56})?]|\[CUT:[\w:#()]{1,56}]`)

func marker(rule string) string { return "[REDACTED:" + rule + "]" }

// markerLen returns the length of the marker that s starts with, or 0.
func markerLen(s string) int {
	if !strings.HasPrefix(s, "[REDACTED") && !strings.HasPrefix(s, cutPrefix) {
		return 0
	}
	for i := 1; i < min(len(s), 68); i++ {
		if s[i] == ']' {
			return i + 1
		} else if !is(s[i], alnum) && strings.IndexByte("_-:#()", s[i]) < 0 {
			break
		}
	}
	return 0
}

// onlyMarkers reports whether s holds nothing but markers.
func onlyMarkers(s string) bool {
	for n := markerLen(s); n > 0; n = markerLen(s) {
		s = s[n:]
	}
	return s == ""
}
