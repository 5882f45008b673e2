// Package redact decides what of an event may be stored or sent: it masks secrets and personal
// data in every string, removes what JSON pointers name, and summarises inputs and outputs.
//
// The SDK and the exporter both apply it. Applying it again changes nothing.
package redact

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"hash"
	"regexp"
	"sync"
	"unsafe"

	"github.com/swarmkit/swarmkit/runtime/event"
)

// Config configures a [Redactor]. The zero value is the standard level with the built-in rules.
type Config struct {
	Level    event.Level
	Patterns []Pattern
	// Tools and Skills hold policies by tool name and by skill id, for events of any producer.
	Tools, Skills map[string]Policy
	// Key keys the digests. Without one, digests can be compared only within one Redactor.
	Key []byte
}

// Pattern is a user's own mask.
type Pattern struct {
	// Name appears in the marker.
	Name string `yaml:"name"`
	// Regex is in RE2 syntax. If it has a group named "secret", only that group is masked.
	Regex string `yaml:"regex"`
}

var patternName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,39}$`)

func (p Pattern) compile() (*regexp.Regexp, error) {
	if !patternName.MatchString(p.Name) {
		return nil, errors.New("name must be a letter and up to 39 more letters, digits, _ or -")
	}
	re, err := regexp.Compile(p.Regex)
	if err != nil {
		return nil, fmt.Errorf("regex: %w", err)
	}
	if re.MatchString("") {
		return nil, errors.New("regex must not be empty or match empty text")
	}
	return re, nil
}

// Validate reports every mistake, each starting with its key.
func (c *Config) Validate() error {
	var errs []error
	if c.Level != "" && rank(c.Level) == 0 {
		errs = append(errs, fmt.Errorf("audit.level is %q: use minimal, standard or detailed", c.Level))
	}
	for i, pattern := range c.Patterns {
		if _, err := pattern.compile(); err != nil {
			errs = append(errs, fmt.Errorf("audit.patterns[%d]: %w", i, err))
		}
	}
	for key, policies := range map[string]map[string]Policy{"tools": c.Tools, "skills": c.Skills} {
		for name, policy := range policies {
			if err := policy.Validate(); err != nil {
				errs = append(errs, fmt.Errorf("audit.%s.%s: %w", key, name, err))
			}
		}
	}
	return errors.Join(errs...)
}

// Redactor applies one configuration. It is safe for concurrent use.
type Redactor struct {
	level         event.Level
	patterns      []userRule
	tools, skills map[string]Policy
	// everyPointer is for content that may quote any tool, such as a prompt.
	everyPointer  []string
	macs, walkers sync.Pool
	streams       streams
}

type userRule struct {
	name string
	*regexp.Regexp
}

// New returns a Redactor, or what is wrong with the configuration.
func New(config Config) (*Redactor, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	r := &Redactor{level: cmp.Or(config.Level, event.Standard), tools: config.Tools, skills: config.Skills}
	for _, pattern := range config.Patterns {
		re, _ := pattern.compile() // validated above
		r.patterns = append(r.patterns, userRule{pattern.Name, re})
	}
	for _, policies := range []map[string]Policy{r.tools, r.skills} {
		for _, policy := range policies {
			r.everyPointer = append(r.everyPointer, policy.Redact...)
		}
	}
	key := config.Key
	if len(key) == 0 {
		key = []byte(rand.Text())
	}
	r.macs.New = func() any { return hmac.New(sha256.New, key) }
	r.walkers.New = func() any { return &walker{r: r} }
	return r, nil
}

// Level returns the configured level.
func (r *Redactor) Level() event.Level { return r.level }

var digestEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// Digest tells equal values from different ones without giving them away.
func (r *Redactor) Digest(s string) string { return r.digest(s) }

// digest returns 64 keyed bits in an alphabet that no mask reacts to.
func (r *Redactor) digest(s string) string {
	mac := r.macs.Get().(hash.Hash)
	defer r.macs.Put(mac)
	mac.Reset()
	mac.Write(unsafe.Slice(unsafe.StringData(s), len(s)))
	return digestEncoding.EncodeToString(mac.Sum(nil)[:8])
}
