package rawjson

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

const sample = `{"a long key": [1, -2.5e+3, true, null, {}], "é\n": "tab\t \"quoted\" \ud83d\ude00 \ud800 \\", "": []}`

func TestEveryPrefixIsShort(t *testing.T) {
	text := `[NaN, -Infinity, ` + sample + `]`
	for n := range len(text) {
		_, err := Skip(text[:n], 0, 0)
		syntax, _ := errors.AsType[*Error](err)
		require.True(t, syntax.Short, text[:n])
	}
}

// FuzzAgreesWithTheStandardLibrary leaves out only what this package accepts on purpose.
func FuzzAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{sample, `"a string of some length, \u00e9\/"`, `[1,]`, `{"a" 1}`, `01`, `"unclosed, and long enough`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\n' || r == 'N' || r == 'I' }) || len(text) > 200 {
			t.Skip()
		}
		start := Space(text, 0)
		end, err := Skip(text, start, 0)
		valid := err == nil && Space(text, end) == len(text)
		require.Equal(t, json.Valid([]byte(text)), valid)
		var want string
		if valid && utf8.ValidString(text) && json.Unmarshal([]byte(text), &want) == nil {
			require.Equal(t, want, Unquote(text[start:end]))
		}
	})
}
