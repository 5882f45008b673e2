// Package rawjson finds its way through JSON text without decoding it or allocating.
//
// It accepts what real producers write and strict parsers refuse: bare NaN and Infinity, lone
// surrogates, and bytes that are not UTF-8. Its errors never quote the input.
package rawjson

import (
	"fmt"
	"iter"
	"strings"

	"github.com/swarmkit/swarmkit/runtime/event"
)

// Error says where and why text is not JSON.
type Error struct {
	Offset int
	Cause  string
	// Short means that the text ended inside a value.
	Short bool
}

func (e *Error) Error() string { return e.Cause }

// Expected returns the error for finding something else at s[i].
func Expected(s string, i int, what string) error {
	if i >= len(s) {
		return &Error{Offset: len(s), Cause: "invalid JSON: it ends early", Short: true}
	}
	return &Error{Offset: i, Cause: "invalid JSON: expected " + what}
}

// Space returns the first offset from i on that is not white space.
func Space(s string, i int) int {
	for i < len(s) && s[i] <= ' ' && (s[i] == ' ' || s[i] == '\n' || s[i] == '\r' || s[i] == '\t') {
		i++
	}
	return i
}

// At returns s[i], or 0 outside s.
func At(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

// Scalar returns the end of the number or literal at s[i], and whether strict JSON allows it.
func Scalar(s string, i int) (end int, strict bool, err error) {
	if c := At(s, i); isDigit(c) || c == '-' && At(s, i+1) != 'I' {
		end, err = number(s, i)
		return end, true, err
	}
	rest := s[min(i, len(s)):]
	if len(rest) >= len("null") && rest[:len("null")] == "null" { // the usual one, and compared without a call
		return i + len("null"), true, nil
	}
	for n, word := range literals {
		if strings.HasPrefix(rest, word) {
			return i + len(word), n < 3, nil
		}
	}
	for _, word := range literals {
		if strings.HasPrefix(word, rest) {
			i = len(s)
		}
	}
	return 0, false, Expected(s, i, "a value")
}

var literals = []string{"null", "false", "true", "NaN", "Infinity", "-Infinity"}

func isDigit(c byte) bool { return c-'0' < 10 }

func number(s string, i int) (_ int, err error) {
	if s[i] == '-' {
		i++
	}
	if At(s, i) == '0' {
		i++
	} else if i, err = digits(s, i); err != nil {
		return 0, err
	}
	if At(s, i) == '.' {
		if i, err = digits(s, i+1); err != nil {
			return 0, err
		}
	}
	if At(s, i)|0x20 != 'e' {
		return i, nil
	}
	if i++; At(s, i) == '+' || At(s, i) == '-' {
		i++
	}
	return digits(s, i)
}

func digits(s string, i int) (int, error) {
	if !isDigit(At(s, i)) {
		return 0, Expected(s, i, "a digit")
	}
	for i++; isDigit(At(s, i)); i++ {
	}
	return i, nil
}

// TooDeep returns the error for a container at offset i that passes the nesting limit.
func TooDeep(i int) error {
	return &Error{Offset: i, Cause: fmt.Sprintf("JSON is nested deeper than the limit of %d levels", event.MaxDepth)}
}

// Skip checks the value at s[i], which lies inside depth containers, and returns its end.
func Skip(s string, i, depth int) (end int, err error) {
	open := At(s, i)
	switch open {
	case '"':
		return skipString(s, i)
	case '{', '[':
	default:
		end, _, err = Scalar(s, i)
		return end, err
	}
	if depth >= event.MaxDepth {
		return 0, TooDeep(i)
	}
	for i = Space(s, i+1); At(s, i) != open+2; { // '}' and ']' follow their openers by two
		if open == '{' {
			if _, i, err = Key(s, i); err != nil {
				return 0, err
			}
		}
		if i, err = Skip(s, i, depth+1); err != nil {
			return 0, err
		}
		if i, err = Next(s, i, open+2); err != nil {
			return 0, err
		}
	}
	return i + 1, nil
}

// Key reads the quoted key at s[i] and its colon. It returns the offset of the value.
func Key(s string, i int) (quoted string, value int, err error) {
	end, err := skipString(s, i)
	if err != nil {
		return "", 0, err
	}
	colon := Space(s, end)
	if At(s, colon) != ':' {
		return "", 0, Expected(s, colon, "a colon")
	}
	return s[i:end], Space(s, colon+1), nil
}

// Next moves from the end of one item of a container to the next item, or to the closer.
func Next(s string, i int, closer byte) (int, error) {
	switch i = Space(s, i); At(s, i) {
	case closer:
		return i, nil
	case ',':
		if i = Space(s, i+1); At(s, i) == closer {
			return 0, Expected(s, i, "another item after the comma")
		}
		return i, nil
	}
	return 0, Expected(s, i, "a comma or "+string(rune(closer)))
}

// Items yields the quoted keys and the values of a valid object, or the values of a valid array
// with empty keys.
func Items(s string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		open := At(s, 0)
		if open != '{' && open != '[' {
			return
		}
		for i := Space(s, 1); At(s, i) != open+2; {
			var key string
			var err error
			if open == '{' {
				if key, i, err = Key(s, i); err != nil {
					return
				}
			}
			end, err := Skip(s, i, 0)
			if err != nil || !yield(key, s[i:end]) {
				return
			}
			if i, err = Next(s, end, open+2); err != nil {
				return
			}
		}
	}
}

// Member returns the value of a key in a valid object, or "".
func Member(object, key string) string {
	if At(object, 0) == '{' {
		for quoted, value := range Items(object) {
			if Unquote(quoted) == key {
				return value
			}
		}
	}
	return ""
}
