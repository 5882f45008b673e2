// Package exporter is the collector exporter `swarmkit`. It writes agent telemetry to the audit log
// and forwards it to Jaeger or Tempo.
//
// It takes events from log records and from span events, stores each once, and answers only after
// the commit. Put no batch processor before it: that would acknowledge from memory.
package exporter
