package workspace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/semconv"
)

// RunStale names the notification of a run that has gone silent. No event has that name.
const RunStale = "run_stale"

var (
	defaultNotified  = []string{semconv.HITLRequested, semconv.RunEnded, semconv.SkillGapSurfaced}
	optionalNotified = []string{RunStale, semconv.SafetyDestructiveAction, semconv.SafetyInjectionSignal, semconv.ToolApprovalRequired}
)

// Notification is one way of telling people.
type Notification struct {
	Source string `yaml:"source"`
	// ProviderID names the implementation when Source is "plugin".
	ProviderID string `yaml:"provider_id"`
	// Name tells apart entries of one source, whatever their order. Its place in the log is kept under it.
	Name   string `yaml:"name"`
	Config Block  `yaml:"config"`
}

// Events returns config.events, which every source has, or else the default.
func (n Notification) Events() ([]string, error) {
	var chosen struct {
		Events []string `yaml:"events"`
	}
	list, set := n.Config["events"]
	if !set {
		return defaultNotified, nil
	}
	known := slices.Concat(defaultNotified, optionalNotified)
	if err := (Block{"events": list}).Decode(&chosen); err != nil || len(chosen.Events) == 0 {
		return nil, fmt.Errorf("config.events must list some of %s", strings.Join(known, ", "))
	}
	for _, name := range chosen.Events {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("config.events has %q: use %s", name, strings.Join(known, ", "))
		}
	}
	return chosen.Events, nil
}

// NotificationNames returns the name of each entry: its own, or its source with a number from the second on.
func (c *Config) NotificationNames() []string {
	names, count := make([]string, len(c.Notifications)), map[string]int{}
	for i, n := range c.Notifications {
		if names[i] = n.Name; n.Name == "" {
			names[i] = cmp.Or(n.ProviderID, n.Source)
			if count[names[i]]++; count[names[i]] > 1 {
				names[i] = fmt.Sprint(names[i], "-", count[names[i]])
			}
		}
	}
	return names
}

func (c *Config) validateNotifications() error {
	names := c.NotificationNames()
	for i, n := range c.Notifications {
		_, err := n.Events()
		switch {
		case err != nil:
			return fmt.Errorf("notifications[%d].%w", i, err)
		case n.Source == "":
			return fmt.Errorf("notifications[%d] needs a source", i)
		case (n.Source == "plugin") != (n.ProviderID != ""):
			return fmt.Errorf("notifications[%d]: `source: plugin` and provider_id go together", i)
		case slices.Contains(names[:i], names[i]):
			return fmt.Errorf("notifications[%d]: another entry is named %q", i, names[i])
		}
	}
	return nil
}
