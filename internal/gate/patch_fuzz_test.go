package gate

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzPatch(f *testing.F) {
	f.Add(`{"amount":5,"to":["a"]}`, `[{"op":"replace","path":"/amount","value":50},{"op":"move","from":"/to/0","path":"/b"}]`)
	f.Add(`"text"`, `[{"op":"remove","path":""}]`)
	f.Add(`null`, `[{"op":"test","path":""},{"op":"copy","path":"/-"}]`)
	f.Fuzz(func(t *testing.T, subject, patch string) {
		operations, err := ParsePatch(json.RawMessage(patch))
		if err != nil || !json.Valid([]byte(subject)) {
			return
		}
		if patched, err := Apply(json.RawMessage(subject), operations); err == nil {
			require.True(t, json.Valid(patched))
		}
	})
}
