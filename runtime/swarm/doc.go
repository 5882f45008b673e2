// Package swarm runs a topology: a tree of agents that loop over a model and their skills, and
// delegate to their children. It reports through the public SDK alone.
//
// Each finished step goes into the run's [Checkpoint] before the next begins. A resumed run reads
// those steps back instead of taking them again.
package swarm
