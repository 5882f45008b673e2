package workspace

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// Token is a token whose secret is kept outside the store, such as in a Kubernetes Secret.
type Token struct {
	Name string `yaml:"name"`
	// May lists write, read and control.
	May       []string `yaml:"may"`
	SecretRef string   `yaml:"secret_ref"`
}

// A name stands in the log for whoever acted, so it must be nothing that redaction masks.
var tokenName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]{0,63}$`)

// Validate checks the name and the permissions.
func (t Token) Validate() error {
	if !tokenName.MatchString(t.Name) || t.Name == "swarmkit" {
		return errors.New(`the name must be a letter and up to 63 more letters, digits, ".", "_" or "-", and not "swarmkit"`)
	}
	if len(t.May) == 0 {
		return errors.New("say what it may do: write, read or control")
	}
	for _, may := range t.May {
		if !slices.Contains([]string{"write", "read", "control"}, may) {
			return fmt.Errorf("there is no permission %q: use write, read or control", may)
		}
	}
	return nil
}

func (c *Config) validateTokens() error {
	for i, token := range c.Tokens {
		if err := token.Validate(); err != nil {
			return fmt.Errorf("tokens[%d]: %w", i, err)
		}
		if _, ok := c.Credentials[token.SecretRef]; !ok {
			return fmt.Errorf("tokens[%d].secret_ref must name an entry of credentials", i)
		}
	}
	return nil
}
