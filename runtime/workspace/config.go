package workspace

import (
	"errors"
	"time"
)

// Config is the content of workspace.yaml.
type Config struct {
	// Environment names where this workspace runs. "production" forbids audit.level: detailed.
	Environment   string                `yaml:"environment"`
	Credentials   map[string]Credential `yaml:"credentials"`
	Storage       Storage               `yaml:"storage"`
	Checkpoints   Checkpoints           `yaml:"checkpoints"`
	Audit         Audit                 `yaml:"audit"`
	Forward       []Forward             `yaml:"forward"`
	Governance    Governance            `yaml:"governance"`
	Model         Model                 `yaml:"model"`
	Pricing       Pricing               `yaml:"pricing"`
	Metrics       Metrics               `yaml:"metrics"`
	Triggers      []Trigger             `yaml:"triggers"`
	Tokens        []Token               `yaml:"tokens"`
	Notifications []Notification        `yaml:"notifications"`
	// TraceURL is the address of a trace in Jaeger or Grafana, with {trace_id} for its id.
	TraceURL string `yaml:"trace_url"`
	// StaleAfter is how long an open run may be silent before it counts as stale.
	StaleAfter time.Duration `yaml:"stale_after"`
}

// DefaultConfig returns the configuration of a workspace with no workspace.yaml.
func DefaultConfig() Config {
	return Config{StaleAfter: 10 * time.Minute}
}

// Validate reports every mistake in the configuration, each with its key.
func (c *Config) Validate() error {
	var errs []error
	if c.StaleAfter <= 0 {
		errs = append(errs, errors.New("stale_after must be positive, such as 10m"))
	}
	return errors.Join(append(errs,
		c.validateCredentials(),
		c.validateAudit(),
		c.validateIntegrity(),
		c.validateForward(),
		c.validateGovernance(),
		c.Model.Validate(),
		c.validatePricing(),
		c.Metrics.validate(),
		c.validateTriggers(),
		c.validateTraceURL(),
		c.validateTokens(),
		c.validateNotifications(),
	)...)
}

// Storage says where the log is kept.
type Storage struct {
	Audit Provider `yaml:"audit"`
}

// Provider chooses an implementation and configures it.
type Provider struct {
	Provider string `yaml:"provider"`
	// ProviderID names the implementation when Provider is "plugin".
	ProviderID string `yaml:"provider_id"`
	Config     Block  `yaml:"config"`
}
