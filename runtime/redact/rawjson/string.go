package rawjson

import (
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Traits say what a JSON string holds. A string with none is lower-case letters and "_.-" only.
type Traits uint8

// The traits of a string.
const (
	// Varied is any other printable ASCII.
	Varied Traits = 1 << iota
	// Wide is a byte past ASCII. It has not been checked to be UTF-8.
	Wide
	Escaped
	// Irregular is a raw control character, a lone surrogate, or an escape that was not needed.
	Irregular
	special
)

var traitsOf = func() (t [256]Traits) {
	for c := range t {
		switch {
		case c >= utf8.RuneSelf:
			t[c] = Wide
		case c < ' ' || c == '"' || c == '\\':
			t[c] = special
		case (c < 'a' || c > 'z') && c != '_' && c != '.' && c != '-':
			t[c] = Varied
		}
	}
	return t
}()

// String checks the string at s[i] and returns its end.
func String(s string, i int) (end int, traits Traits, err error) {
	if At(s, i) != '"' {
		return 0, 0, Expected(s, i, "a string in double quotes")
	}
	for i++; ; {
		for ; uint(i) < uint(len(s)); i++ {
			t := traitsOf[s[i]]
			if t == special {
				break
			}
			traits |= t
		}
		switch c := At(s, i); {
		case c == '"':
			return i + 1, traits, nil
		case i >= len(s) || c == '\n':
			return 0, 0, Expected(s, i, "a closing quote before the end of the line")
		case c != '\\':
			traits |= Irregular
			i++
			continue
		}
		r, size := Escape(s, i)
		if size == 0 {
			if len(s)-i < len(`\u0000`) && !strings.ContainsAny(s[i:], "\"\n") {
				i = len(s)
			}
			return 0, 0, Expected(s, i, "a valid escape after the backslash")
		}
		if traits |= Escaped; r == '/' || size > 2 && r >= ' ' {
			traits |= Irregular
		}
		i += size
	}
}

// skipString is [String] without the traits, which lets it read eight bytes at a time.
func skipString(s string, start int) (end int, err error) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for i := start + 1; i+8 <= len(s) && s[start] == '"'; i += 8 {
		b := s[i : i+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// The lowest high bit marks the first quote, backslash or control character.
		if stops := (((w ^ (ones * '"')) - ones) | ((w ^ (ones * '\\')) - ones) | (w - ones*' ')) &^ w & highs; stops != 0 {
			if i += bits.TrailingZeros64(stops) / 8; s[i] == '"' {
				return i + 1, nil
			}
			break
		}
	}
	end, _, err = String(s, start)
	return end, err
}

// Escape decodes the escape that starts with the backslash at s[i]. Size is 0 if there is none.
// A lone surrogate is returned as it is.
func Escape(s string, i int) (r rune, size int) {
	c := At(s, i+1)
	if r = rune(shortEscapes[c]); r != 0 {
		return r, 2
	}
	if r = Hex(s, i+2, 4); c != 'u' || r < 0 {
		return 0, 0
	}
	if utf16.IsSurrogate(r) && At(s, i+6) == '\\' && At(s, i+7) == 'u' {
		if pair := utf16.DecodeRune(r, Hex(s, i+8, 4)); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// Hex returns the value of the n hex digits at s[i], or -1.
func Hex(s string, i, n int) (r rune) {
	for ; n > 0; i, n = i+1, n-1 {
		switch c := At(s, i); {
		case isDigit(c):
			r = r<<4 | rune(c-'0')
		case (c|0x20)-'a' < 6:
			r = r<<4 | rune((c|0x20)-'a'+10)
		default:
			return -1
		}
	}
	return r
}

// Unquote returns the text of a valid JSON string, or "" for any other value.
// Lone surrogates become U+FFFD.
func Unquote(quoted string) string {
	if len(quoted) < 2 || quoted[0] != '"' {
		return ""
	}
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	return string(AppendUnquoted(make([]byte, 0, len(quoted)), quoted))
}

// AppendUnquoted appends the text of a valid JSON string.
func AppendUnquoted(b []byte, quoted string) []byte {
	s := quoted[1 : len(quoted)-1]
	for {
		i := strings.IndexByte(s, '\\')
		if i < 0 {
			return append(b, s...)
		}
		r, size := Escape(s, i)
		b = utf8.AppendRune(append(b, s[:i]...), r)
		s = s[i+max(size, 1):]
	}
}
