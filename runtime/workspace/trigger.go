package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	cron "github.com/netresearch/go-cron"
)

// Trigger starts runs of a topology while a server runs. It has at most one of Cron, Webhook and
// Watch, and can always be fired by hand.
type Trigger struct {
	ID       string `yaml:"id" jsonschema:"required"`
	Topology string `yaml:"topology" jsonschema:"required"`
	// Input is the run's input when the firing brings none.
	Input string `yaml:"input"`

	Cron string `yaml:"cron"`
	// Timezone is an IANA name. The default is UTC.
	Timezone string `yaml:"timezone"`
	// CatchUp fires once at start if the schedule came due while no server ran.
	CatchUp bool     `yaml:"catch_up"`
	Webhook *Webhook `yaml:"webhook"`
	// Watch is a pattern for the files of one folder, such as inbox/*.json.
	Watch string `yaml:"watch"`

	// MaxRuns is how many of the trigger's runs may be under way at once.
	MaxRuns int `yaml:"max_runs" jsonschema:"minimum=1,maximum=256"`
	// Host is the only machine on which the trigger fires by itself.
	Host string `yaml:"host"`
}

// Webhook fires on a signed request.
type Webhook struct {
	SecretRef string `yaml:"secret_ref" jsonschema:"required"`
}

// Schedule returns when a cron trigger fires.
func (t *Trigger) Schedule() (cron.Schedule, error) {
	return cron.ParseStandard("CRON_TZ=" + cmp.Or(t.Timezone, "UTC") + " " + t.Cron)
}

var triggerID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

func (c *Config) validateTriggers() error {
	var errs []error
	for i, t := range c.Triggers {
		err := t.validate(c.Credentials)
		if slices.ContainsFunc(c.Triggers[:i], func(other Trigger) bool { return strings.EqualFold(other.ID, t.ID) }) {
			err = fmt.Errorf("id is %q, as is another trigger's", t.ID)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("triggers[%d].%w", i, err))
		}
	}
	return errors.Join(errs...)
}

func (t *Trigger) validate(credentials map[string]Credential) error {
	_, badZone := time.LoadLocation(t.Timezone)
	_, badPattern := filepath.Match(t.Watch, "")
	switch {
	case !triggerID.MatchString(t.ID):
		return fmt.Errorf("id is %q: use up to 64 letters, digits, underscores and hyphens", t.ID)
	case t.Topology == "":
		return errors.New("topology is missing")
	case t.Cron != "" && (t.Webhook != nil || t.Watch != ""):
		return errors.New("cron cannot be combined with webhook or watch: add another trigger")
	case t.Webhook != nil && t.Watch != "":
		return errors.New("watch cannot be combined with webhook: add another trigger")
	case t.Cron == "" && (t.Timezone != "" || t.CatchUp):
		return errors.New("cron is missing, which timezone and catch_up need")
	case badZone != nil:
		return fmt.Errorf("timezone is %q: use a name such as Europe/Berlin", t.Timezone)
	case badPattern != nil || strings.ContainsAny(filepath.Dir(t.Watch), "*?["):
		return fmt.Errorf("watch is %q: write a folder and a pattern for its files, such as inbox/*.json", t.Watch)
	case t.MaxRuns < 0 || t.MaxRuns > 256:
		return errors.New("max_runs must be from 1 to 256")
	case t.Webhook != nil && credentials[t.Webhook.SecretRef] == Credential{}:
		return errors.New("webhook.secret_ref names no entry of credentials")
	case t.Cron == "":
		return nil
	}
	if schedule, err := t.Schedule(); err != nil {
		return fmt.Errorf("cron is %q: %w", t.Cron, err)
	} else if schedule.Next(time.Now()).IsZero() {
		return fmt.Errorf("cron is %q, which never comes", t.Cron)
	}
	return nil
}
