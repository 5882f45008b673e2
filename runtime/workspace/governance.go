package workspace

import "github.com/swarmkit/swarmkit/runtime/policy"

// Governance holds the rules that say which actions are allowed, denied or put to a person.
type Governance = policy.Config

// Policy compiles the workspace's governance rules.
func (c *Config) Policy() (*policy.Policy, error) { return policy.New(c.Governance) }

func (c *Config) validateGovernance() error {
	_, err := c.Policy()
	return err
}
