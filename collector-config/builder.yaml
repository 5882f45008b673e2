# A manifest for the OpenTelemetry Collector Builder. `make collector` builds it. To add swarmkit to
# your own distribution, copy the three swarmkit entries, cgo_enabled and the replacement.
dist:
  name: otelcol-swarmkit
  description: An OpenTelemetry Collector with swarmkit
  output_path: bin/collector
  # DuckDB is a C++ library.
  cgo_enabled: true

receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v1.73.0
  - gomod: github.com/swarmkit/swarmkit v0.0.0
    import: github.com/swarmkit/swarmkit/receiver
    name: swarmkitreceiver

processors:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/processor/probabilisticsamplerprocessor v0.166.0

exporters:
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.167.0
  - gomod: github.com/swarmkit/swarmkit v0.0.0
    import: github.com/swarmkit/swarmkit/exporter
    name: swarmkitexporter

extensions:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage v0.167.0
  - gomod: github.com/swarmkit/swarmkit v0.0.0
    import: github.com/swarmkit/swarmkit/extension
    name: swarmkitextension

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.73.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.73.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/yamlprovider v1.73.0

# The checkout, seen from output_path. Leave this out if the entries above name a published version.
replaces:
  - github.com/swarmkit/swarmkit => ../..
