package redact

import (
	"strings"

	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
)

// Classes of bytes.
const (
	lower uint16 = 1 << iota
	upper
	digit
	dash // - and _
	dot
	base64Sign // + / = ~
	// trigger is punctuation that starts a rule.
	trigger
	// afterName may follow the name of a secret.
	afterName
	// stop ends a value that has no quotes.
	stop

	letter = lower | upper
	alnum  = letter | digit
	word   = alnum | dash
	opaque = word | dot | base64Sign
)

var classes = func() (t [256]uint16) {
	for class, members := range map[uint16]string{
		lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", digit: "0123456789",
		dash: "-_", dot: ".", base64Sign: "+/=~", trigger: "@+:\\%\x1b", afterName: " \t=:\"'>`*",
		stop: " \t\r\n\"'`<>\x00\x1b",
	} {
		for _, c := range []byte(members) {
			t[c] |= class
		}
	}
	return t
}()

func is(c byte, class uint16) bool { return classes[c]&class != 0 }

func at(s string, i int) byte { return rawjson.At(s, i) }

// skip returns the end of the run of a class that starts at s[i].
func skip(s string, i int, class uint16) int {
	for uint(i) < uint(len(s)) && is(s[i], class) {
		i++
	}
	return i
}

// classesIn returns the classes of all bytes of s.
func classesIn(s string) (seen uint16) {
	for i := range len(s) {
		seen |= classes[s[i]]
	}
	return seen
}

// lookahead is how much of a value a rule reads before it decides. A rule that says no has then
// done bounded work, and one that says yes consumes the value, so a scan takes linear time.
const lookahead = 80

// scanner applies the built-in rules to one text, in one pass over its words.
// Each rule returns the offset to go on from, or 0 if it found nothing.
type scanner struct {
	s     string
	open  bool
	spans []span
	// floor is where looking back ends: after the last escape or secret.
	floor   int
	escapes bool
}

func (sc *scanner) run() {
	s := sc.s
	for i := 0; i < len(s); {
		class := classes[s[i]]
		if class&(alnum|trigger) == 0 {
			i++
			continue
		}
		if class&trigger != 0 {
			i = max(i+1, sc.punctuation(i))
			continue
		}
		end, next := skip(s, i+1, alnum), 0
		if class&digit != 0 {
			next = sc.number(i, end)
		} else if group := prefixIndex[s[i]&0x7f][at(s, i+1)&0x7f]; group != 0 {
			next = sc.prefixed(i, prefixGroups[group])
		}
		if s[i] == 'p' && at(s, i-1) == '-' && next == 0 {
			next = sc.gluedPassword(i)
		}
		if next == 0 && is(at(s, end), afterName) {
			if is(s[end-1], digit) {
				if s[end] != ' ' && !is(at(s, end-2), digit) {
					next = sc.named(end)
				}
			} else if end-i == 1 {
				next = sc.shortFlag(i)
			} else if nameEndings[s[end-2]&31]&(1<<(s[end-1]&31)) != 0 {
				next = sc.named(end)
			}
		}
		i = max(end, next)
	}
}

func (sc *scanner) punctuation(i int) int {
	s := sc.s
	switch s[i] {
	case '@':
		return sc.email(i)
	case '+':
		return sc.phone(i)
	case ':':
		if at(s, i+1) == '/' && at(s, i+2) == '/' {
			return sc.urlPassword(i + 3)
		}
	case 0x1b: // a colour code ends in a letter, which is no part of the next word
		if at(s, i+1) == '[' {
			for i += 2; is(at(s, i), digit) || at(s, i) == ';'; i++ {
			}
			if at(s, i) == 'm' {
				sc.floor = i + 1
				return sc.floor
			}
		}
	default:
		if _, size := escapeAt(s, i); size > 0 {
			sc.escapes, sc.floor = true, i+size
			return sc.floor
		}
	}
	return 0
}

func (sc *scanner) add(start, end int, rule string) int {
	if !onlyMarkers(sc.s[start:end]) {
		sc.spans = append(sc.spans, span{start, end, rule})
	}
	sc.floor = end
	return end
}

// cutAt reports whether the text seems to have been cut at i, so that a secret may lack its end.
func (sc *scanner) cutAt(i int) bool {
	rest := sc.s[i:]
	return rest == "" && sc.open || strings.HasPrefix(rest, "...") || strings.HasPrefix(rest, "…") ||
		strings.HasPrefix(rest, "[truncated")
}

// ahead returns the text up to lookahead bytes past i.
func (sc *scanner) ahead(i int) string { return sc.s[:min(len(sc.s), i+lookahead)] }

// trimDots gives back the full stops that end s[start:end].
func trimDots(s string, start, end int) int {
	for end > start && s[end-1] == '.' {
		end--
	}
	return end
}

// looksRandom tells a generated value from a word, a number or a name.
func looksRandom(s string, minLen int) bool {
	if len(s) < minLen {
		return false
	}
	if seen := classesIn(s); seen&digit != 0 {
		return seen&letter != 0
	}
	// camelCase changes case less often than chance does.
	changes := 0
	for i := 1; i < len(s); i++ {
		if is(s[i-1], lower) && is(s[i], upper) {
			changes++
		}
	}
	return changes >= 3 && changes*6 >= len(s) || len(s) >= 24 && skip(s, 0, letter) == len(s) && changes == 0
}
