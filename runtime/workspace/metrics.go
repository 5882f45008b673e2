package workspace

import (
	"errors"
	"fmt"
	"time"
)

// Metrics configures what a server serves at /metrics.
type Metrics struct {
	// MaxLabelValues is how many values one label may have. Later ones are counted as "other".
	MaxLabelValues int `yaml:"max_label_values"`
	// OTLP, if it is set, is also sent the metrics, once in each Interval.
	OTLP     *Forward      `yaml:"otlp"`
	Interval time.Duration `yaml:"interval"`
}

func (m Metrics) validate() error {
	switch {
	case m.MaxLabelValues < 0:
		return errors.New("metrics.max_label_values cannot be negative")
	case m.Interval != 0 && m.Interval < time.Second:
		return errors.New("metrics.interval must be at least 1s")
	case m.OTLP == nil:
		return nil
	}
	if err := m.OTLP.Validate(); err != nil {
		return fmt.Errorf("metrics.otlp: %w", err)
	}
	return nil
}
