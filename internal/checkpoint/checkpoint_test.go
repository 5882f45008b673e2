package checkpoint

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"
)

const signedText = "swarmkit/log\n7\n47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=\n"

// FuzzParse holds that no other size or origin passes for the one that was signed.
func FuzzParse(f *testing.F) {
	secret, public, err := keyPair([]byte("secret"), "swarmkit/log")
	require.NoError(f, err)
	signer, err := note.NewSigner(secret)
	require.NoError(f, err)
	signed, err := note.Sign(&note.Note{Text: signedText}, signer)
	require.NoError(f, err)
	want, err := Parse(string(signed), "")
	require.NoError(f, err)
	require.Equal(f, public, want.SignedBy([]string{"other", public}))

	f.Add(string(signed))
	f.Add(strings.Replace(string(signed), "\n7\n", "\n8\n", 1))
	f.Add(strings.ReplaceAll(string(signed), "\n", "\r\n"))
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := Parse(text, ""); err == nil && Fits(c, "swarmkit/log", []string{public}) == nil {
			require.Equal(t, want.Tree, c.Tree)
		}
	})
}
