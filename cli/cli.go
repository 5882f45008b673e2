// Package cli is the swarmkit command, for a build of your own that adds audit providers.
package cli

import "github.com/swarmkit/swarmkit/internal/cli"

// Main runs the command line, with every provider registered so far, and returns the exit status.
func Main() int { return cli.Main() }
