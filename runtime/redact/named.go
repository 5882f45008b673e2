package redact

import (
	"slices"
	"strings"
)

// link is how a name is joined to what follows, from the surest sign of a value to the least.
type link int

const (
	assigned link = iota // NAME=value, --name value
	labelled             // name: value, name = value
	prose                // name value, name is value
)

// fillers may stand between a name and its value in a sentence.
var fillers = []string{"is", "was", "to", "now", "set", "provided", "value", "used"}

// named looks for a value after the word that ends at s[end].
func (sc *scanner) named(end int) int {
	s := sc.s
	before := s[max(sc.floor, end-32):end]
	if strings.HasSuffix(before, "--user") {
		return sc.userPassword(end + 1)
	}
	name := nameOf(before)
	if name.rule == "" {
		return 0
	}
	start := end
	for start > max(sc.floor, end-lookahead) && is(s[start-1], word) {
		start--
	}
	flag := s[start] == '-'
	i := end
	for i < end+2 && strings.IndexByte("\"'`*", at(s, i)) >= 0 {
		i++
	}
	quoted := i > end
	if at(s, i) == ']' && quoted {
		i++
	}
	next := sc.blanks(i)
	switch c := at(s, next); {
	case c == '=' || c == ':':
		after := next + 1
		if d := at(s, after); d == '>' || d == '=' && c == ':' {
			after++
		} else if d == c || strings.HasPrefix(s[after:], "//") {
			return 0
		} else if strings.HasPrefix(s[after:], "** ") {
			after += 2
		}
		value := sc.blanks(after)
		switch {
		case c == '=' && next == i && value > after: // NAME= and then another word
			return sc.value(value, name, prose)
		case c == '=' && next == i:
			return sc.value(value, name, assigned)
		case c == ':' && value == after && !quoted && !is(at(s, value), stop) && at(s, start-1) == ':': // an ARN or a scope id
			return 0
		}
		return sc.value(value, name, labelled)
	case c == '>' && at(s, start-1) == '<':
		if at(s, next+1) != '<' && strings.Contains(sc.ahead(next)[next:], "</") {
			return sc.value(next+1, name, assigned)
		}
	case c == ',' && quoted && flag:
		return sc.value(sc.blanks(next+1), name, assigned)
	case next > i && flag:
		if c != '-' {
			return sc.value(next, name, assigned)
		}
	case next > i && !quoted && name != cookie:
		for range 3 {
			wordEnd := skip(sc.ahead(next), next, lower)
			if !slices.Contains(fillers, s[next:wordEnd]) || at(s, wordEnd) != ' ' && at(s, wordEnd) != ':' {
				break
			}
			next = sc.blanks(wordEnd + 1)
		}
		if at(s, next) == '(' {
			next++
		}
		return sc.value(next, name, prose)
	}
	return 0
}

func (sc *scanner) blanks(i int) int {
	for limit := i + 40; i < limit && (at(sc.s, i) == ' ' || at(sc.s, i) == '\t'); i++ {
	}
	return i
}

var schemes = []string{"bearer", "basic", "token", "digest", "apikey", "api-key", "negotiate", "bot", "oauth", "key", "aws4-hmac-sha256"}

// value masks the value at s[i] if, after such a name and link, it is a secret.
func (sc *scanner) value(i int, name secretName, how link) int {
	s := sc.s
	if i >= len(s) {
		return 0
	}
	if (s[i] == '[' || s[i] == 'b') && (at(s, i+1) == '"' || at(s, i+1) == '\'') {
		i++
	}
	if q := s[i]; q == '"' || q == '\'' || q == '`' {
		i++
		// A quote that closes the surrounding string is followed by punctuation.
		if c := at(s, i); c == ',' || c == '}' || c == ']' || c == ' ' || c == ')' || c == ':' {
			return 0
		}
		text := s[i:quotedEnd(sc.ahead(i), i, q)]
		if name.hides(text) && (how != prose || name.inProse(text) || name == password && !strings.Contains(text, " ")) {
			return sc.add(i, quotedEnd(s, i, q), name.rule)
		}
		return 0
	}
	ahead := sc.ahead(i)
	end := bareEnd(ahead, i)
	if at(s, end) == ' ' && how != prose && slices.ContainsFunc(schemes, func(scheme string) bool { return strings.EqualFold(scheme, s[i:end]) }) {
		if i, how = end+1, assigned; name == authorization {
			name = secret
		}
		ahead = sc.ahead(i)
		end = bareEnd(ahead, i)
	}
	text := s[i:trimEnd(s, i, end, how)]
	if text == "" || markerLen(s[i:]) > 0 || text[0] == '{' || text[0] == '[' || isPlaceholder(s[i:end]) || !name.hides(text) {
		return 0
	}
	if name == card || name == phone { // these have spaces in them, and rules of their own
		return 0
	}
	if name == cookie && strings.Contains(text, "=") {
		return sc.add(i, lineEnd(s, i), name.rule)
	}
	identifier := skip(text, 0, word|dot)
	if c := at(text, identifier); (c == '(' || c == '[') && classesIn(text[:identifier])&digit == 0 {
		return 0 // code that fetches the secret
	}
	switch how {
	case prose:
		if !name.inProse(text) {
			return 0
		}
	case labelled:
		sentence := at(s, end) == ' ' && is(at(s, end+1), letter)
		if wordy := skip(text, 0, letter|dash|dot) == len(text) && !looksRandom(text, 8); wordy && (sentence || name == cookie || isCode(text)) {
			return 0
		}
	case assigned:
		if isCode(text) && (at(s, i+len(text)) == ',' || at(s, i+len(text)) == ')') {
			return 0
		}
	}
	return sc.add(i, trimEnd(s, i, bareEnd(s, i), how), name.rule)
}

// isCode reports a variable that holds a secret, as in password=self.password.
func isCode(text string) bool {
	return skip(text, 0, letter|dash|dot) == len(text) && nameOf(text).rule != "" && (strings.ContainsAny(text, "._") || isName(text))
}

func isName(text string) bool {
	return len(text) >= 3 && slices.ContainsFunc(endings[text[len(text)-2]&31][text[len(text)-1]&31], func(e ending) bool { return e.text == text })
}

// inProse reports whether a word that merely follows the name in a sentence is a secret.
func (n secretName) inProse(text string) bool {
	if strings.Contains(text, "://") || text[0] == '/' || text[0] == '(' || strings.ContainsAny(strings.TrimRight(text, "="), "= ") {
		return false
	}
	if n == password {
		return looksRandom(text, 6)
	}
	if skip(text, 0, opaque) < len(text) {
		return false
	}
	// A short prefix, an underscore and a long tail is how tokens are made, even of letters alone.
	if first, last := strings.IndexByte(text, '_'), strings.LastIndexByte(text, '_'); first >= 2 && first <= 4 && len(text)-last > 12 {
		return true
	}
	return looksRandom(text, 8) && (len(text) >= 12 || !looksLikeName(text) || classesIn(text)&(dash|dot) == 0)
}

// quotedEnd returns the offset of the closing quote, or of the end of the line.
func quotedEnd(s string, i int, quote byte) int {
	for ; i < len(s) && s[i] != quote && s[i] != '\n'; i++ {
		if s[i] == '\\' && i+1 < len(s) {
			i++
		} else if s[i] == '"' && strings.IndexByte(",}]\x00", at(s, i+1)) >= 0 {
			break // the JSON string around it ends first
		}
	}
	return i
}

// bareEnd returns the end of a value that has no quotes.
func bareEnd(s string, i int) int {
	for ; i < len(s) && !is(s[i], stop); i++ {
		switch s[i] {
		case '\\':
			if _, size := escapeAt(s, i); size > 0 {
				return i
			}
		case '&', ';', ',':
			// These also occur in passwords; they end a value when another name follows.
			if next := skip(s[:min(len(s), i+32)], i+1, word|dot); at(s, next) == '=' && next > i+1 || at(s, i+1) == '&' {
				return i
			}
		}
	}
	return i
}

// trimEnd gives back the punctuation of the sentence or structure around a bare value.
func trimEnd(s string, start, end int, how link) int {
	trailing := ",;)]}.:"
	if how == prose {
		trailing += "?"
	}
	return start + len(strings.TrimRight(s[start:end], trailing))
}

func lineEnd(s string, i int) int {
	if n := strings.IndexAny(s[i:], "\r\n\"'\\"); n >= 0 {
		return i + n
	}
	return len(s)
}
