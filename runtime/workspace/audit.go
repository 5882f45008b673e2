package workspace

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
)

// DigestKeyFile is the state file that keys the digests in summaries and masked ids.
const DigestKeyFile = "digest.key"

// Audit says how much of each event is kept.
type Audit struct {
	Level    event.Level      `yaml:"level"`
	Patterns []redact.Pattern `yaml:"patterns"`
	// Tools and Skills hold audit blocks by tool name and by skill id, for any producer.
	Tools  map[string]redact.Policy `yaml:"tools"`
	Skills map[string]redact.Policy `yaml:"skills"`
	// KeyRef names the credential that keys digests, for machines that must agree on them.
	KeyRef string `yaml:"key_ref"`
}

func (a *Audit) config(key []byte) redact.Config {
	return redact.Config{Level: a.Level, Patterns: a.Patterns, Tools: a.Tools, Skills: a.Skills, Key: key}
}

func (c *Config) validateAudit() error {
	config := c.Audit.config(nil)
	err := config.Validate()
	if c.Audit.Level == event.Detailed && (strings.EqualFold(c.Environment, "production") || strings.EqualFold(c.Environment, "prod")) {
		err = errors.Join(err, fmt.Errorf("audit.level: detailed is refused when environment is %s: use standard or minimal", c.Environment))
	}
	return err
}

// Redactor returns a redactor for the workspace's audit settings. Unless audit.key_ref is set, it
// makes the workspace's digest key on first use.
func (w *Workspace) Redactor() (*redact.Redactor, error) {
	if err := w.validateAudit(); err != nil {
		return nil, err
	}
	if w.Audit.KeyRef != "" {
		key, err := w.Secret(w.Audit.KeyRef)
		if err != nil {
			return nil, fmt.Errorf("audit.key_ref: %w", err)
		}
		return redact.New(w.Audit.config([]byte(key)))
	}
	key, err := w.Key(DigestKeyFile)
	if err != nil {
		return nil, fmt.Errorf("the digest key: %w", err)
	}
	return redact.New(w.Audit.config(key))
}

// RedactorWithKey returns a redactor for the workspace's audit settings that keys digests with key.
func (w *Workspace) RedactorWithKey(key []byte) (*redact.Redactor, error) {
	return redact.New(w.Audit.config(key))
}

// PreviewRedactor is [Workspace.Redactor] without writing anything: a workspace that has no digest
// key yet gets one that lasts for this redactor only.
func (w *Workspace) PreviewRedactor() (*redact.Redactor, error) {
	if _, err := os.Stat(w.State(DigestKeyFile)); err == nil || w.Audit.KeyRef != "" {
		return w.Redactor()
	}
	return redact.New(w.Audit.config(nil))
}
