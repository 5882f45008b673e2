module github.com/swarmkit/swarmkit/tools/dashboards

go 1.27.0

require github.com/grafana/grafana-foundation-sdk/go v0.0.22
