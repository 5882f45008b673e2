package audit

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzEnvelopeText(f *testing.F) {
	f.Add("run", `a","origin":"control`, []byte("12345678"))
	f.Add("\x00\\é", `{"span_id":"zz","kind":5}`, []byte{})
	f.Fuzz(func(t *testing.T, run, agent string, span []byte) {
		(&Envelope{Text: agent}).ParseText() // a damaged store can hold any text
		if !utf8.ValidString(run) || !utf8.ValidString(agent) {
			return
		}
		want := Envelope{Kind: KindEvent, Origin: OriginTelemetry, RunID: run, AgentID: agent}
		copy(want.Span[:], span)
		want.Text = string(want.canonicalText(nil))
		got := Envelope{Text: want.Text}
		got.ParseText()
		require.Equal(t, want, got)
	})
}
