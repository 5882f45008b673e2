// Package e2e tests swarmkit through its real binary.
//
// The tests build it, with the race detector if they have it, unless SWARMKIT_BIN names one.
// Those that need the recordings in SWARMKIT_CORPUS, or Jaeger (SWARMKIT_JAEGER, or bin/jaeger from
// `make tools`), are skipped without them.
package e2e
