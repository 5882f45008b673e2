// Package semconv names swarmkit's events, attributes and spans.
//
// The constants and docs/semconv.md are generated from registry.yaml.
package semconv

//go:generate go run ./internal/generate
