package workspace

import (
	"fmt"

	"github.com/swarmkit/swarmkit/runtime/event"
)

// Audit says how much of each event is kept.
type Audit struct {
	Level event.Level `yaml:"level"`
}

func (c *Config) validateAudit() error {
	switch c.Audit.Level {
	case "", event.Minimal, event.Standard, event.Detailed:
		return nil
	}
	return fmt.Errorf("audit.level is %q: use minimal, standard or detailed", c.Audit.Level)
}
