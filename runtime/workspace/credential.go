package workspace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Credential says where a secret is. Exactly one field is set.
type Credential struct {
	Env  string `yaml:"env"`
	File string `yaml:"file"`
}

func (c *Config) validateCredentials() error {
	for name, credential := range c.Credentials {
		if (credential.Env == "") == (credential.File == "") {
			return fmt.Errorf("credentials.%s needs either env or file", name)
		}
	}
	return nil
}

// Secret returns the value that a *_ref names.
func (w *Workspace) Secret(ref string) (string, error) {
	credential, ok := w.Credentials[ref]
	if !ok {
		// The ref is not repeated: a common mistake is to write the secret itself there.
		return "", errors.New("it names no entry of credentials; add one as {env: NAME} or {file: PATH}")
	}
	if credential.Env != "" {
		value := os.Getenv(credential.Env)
		if value == "" {
			return "", fmt.Errorf("credentials.%s: $%s is not set", ref, credential.Env)
		}
		return value, nil
	}
	value, err := os.ReadFile(w.Path(credential.File))
	if err != nil {
		return "", fmt.Errorf("credentials.%s: %w", ref, err)
	}
	return strings.TrimSpace(string(value)), nil
}

// Key returns the random key of that name in the state folder, making it on first use.
// Processes that race to make it all get the same one.
func (w *Workspace) Key(name string) ([]byte, error) {
	path := w.State(name)
	if key, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := w.MakeState(); err != nil {
		return nil, err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), name+".*")
	if err != nil {
		return nil, err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(rand.Text() + rand.Text())
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return nil, err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}
