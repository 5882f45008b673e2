package workspace

import (
	"errors"
	"fmt"
	"net/url"
	"time"
)

// Checkpoints says what signs the log's checkpoints, and where copies of them go.
type Checkpoints struct {
	// KeyRef names the credential that the signing key is made from, in place of a key file.
	KeyRef string `yaml:"key_ref"`
	// Every is how often a copy is sent, if the log has grown.
	Every     time.Duration `yaml:"every"`
	Directory string        `yaml:"directory"`
	URL       string        `yaml:"url"`
	// TokenRef names the credential that is sent to URL as a bearer token.
	TokenRef string `yaml:"token_ref"`
}

// Retention is the key of storage.audit.config that applies to every provider, and its default.
const (
	retentionKey         = "retention_days"
	defaultRetentionDays = 365
)

// RetentionDays returns for how many days a record is kept after it arrived. Zero keeps all.
func (c *Config) RetentionDays() (int, error) {
	var days int64
	switch value := c.Storage.Audit.Config[retentionKey].(type) {
	case nil:
		return defaultRetentionDays, nil
	case int:
		days = int64(value)
	case int64:
		days = value
	case uint64:
		days = int64(value)
	default:
		days = -1
	}
	if days < 0 || days > 36500 {
		return 0, fmt.Errorf("storage.audit.config.%s is %v: use a whole number of days up to 36500, or 0 to keep all", retentionKey, c.Storage.Audit.Config[retentionKey])
	}
	return int(days), nil
}

func (c *Config) validateIntegrity() error {
	_, err := c.RetentionDays()
	if every := c.Checkpoints.Every; every != 0 && every < time.Second {
		err = errors.Join(err, fmt.Errorf("checkpoints.every is %s: use at least 1s", every))
	}
	if c.Checkpoints.URL != "" {
		if u, bad := url.Parse(c.Checkpoints.URL); bad != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil {
			err = errors.Join(err, errors.New("checkpoints.url must be an http or https URL without a password; use token_ref"))
		}
	}
	return err
}
