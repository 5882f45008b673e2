package api

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATokenGoesInPlainTextOnlyToThisMachineOrByConsent(t *testing.T) {
	for remote, refusal := range map[Remote]string{
		{URL: "http://127.0.0.1:4319", Token: "t"}:                      "",
		{URL: "http://[::1]:4319", Token: "t"}:                          "",
		{URL: "http://localhost:4319", Token: "t"}:                      "",
		{URL: "https://audit.example:4319", Token: "t"}:                 "",
		{URL: "http://audit.example:4319"}:                              "",
		{URL: "http://audit.example:4319", Token: "t", AllowHTTP: true}: "",
		{URL: "http://audit.example:4319", Token: "t"}:                  "plain text",
		{URL: "http://localhost.example", Token: "t"}:                   "plain text",
		{URL: "https://ann:hunter2@audit.example"}:                      "the token goes in",
		{URL: "audit.example:4319"}:                                     "must be http",
		{URL: "https://audit.example", CACert: "remote.go"}:             "no PEM certificate",
	} {
		if _, err := remote.TLS(); refusal == "" {
			require.NoError(t, err, remote)
		} else {
			require.ErrorContains(t, err, refusal, remote)
			require.NotContains(t, err.Error(), "hunter2")
		}
	}
}
