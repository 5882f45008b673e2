package delivery

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCutKeepsSmallMembersAndSaysWhatItCut(t *testing.T) {
	var many strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&many, `,"k%d":%d`, i, i)
	}
	for _, rest := range []string{
		`,"text":"` + strings.Repeat("é", 9000) + `"`,
		`,"a":["` + strings.Repeat(`\u0000`, 3000) + `"],"b":"` + strings.Repeat("x", 9000) + `"`,
		many.String(),
	} {
		cut := Cut(`{"status":"ok"`+rest+"}", 8192)
		require.LessOrEqual(t, len(cut), 8192)
		require.True(t, json.Valid([]byte(cut)), cut)
		require.Contains(t, cut, `"status":"ok"`)
		require.Contains(t, cut, "[cut from ")
		require.NotContains(t, cut, "\uFFFD")
	}
}

func TestEvidenceIsNotDiverted(t *testing.T) {
	at := func(url string) Destination { return Destination{Logs: url, Traces: url} }
	require.True(t, Owner.accepts(Owner))
	require.True(t, Owner.accepts(at("http://127.0.0.1:1")))
	require.True(t, Owner.accepts(Destination{Traces: "http://[::1]:1"}))
	require.False(t, Owner.accepts(at("https://audit.example.com:1")))
	require.False(t, at("http://127.0.0.1:1").accepts(Owner))
	require.False(t, at("http://127.0.0.1:1").accepts(at("http://127.0.0.1:2")))
}
