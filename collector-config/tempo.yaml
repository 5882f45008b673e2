# Keep the audit log, and forward its traces to Grafana Tempo.
# It runs as `swarmkit serve --config tempo.yaml`, or in a collector built from builder.yaml.
# The workspace is $SWARMKIT_WORKSPACE, or the nearest one upward.

extensions:
  # Asks a token of every sender that does not come by loopback, and serves /metrics and the API.
  swarmkit:

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:SWARMKIT_OTLP_GRPC:-127.0.0.1:4317}
        max_recv_msg_size_mib: 64
        middlewares: [{id: swarmkit}]
      http:
        endpoint: ${env:SWARMKIT_OTLP_HTTP:-127.0.0.1:4318}
        max_request_body_size: 67108864
        middlewares: [{id: swarmkit}]
  swarmkit:
    http:
      endpoint: ${env:SWARMKIT_HTTP:-127.0.0.1:4319}
      middlewares: [{id: swarmkit}]

exporters:
  # Any key of workspace.yaml may stand here.
  swarmkit:
    forward:
      - name: tempo
        endpoint: ${env:TEMPO_ENDPOINT:-http://127.0.0.1:14317}
        # A Tempo without tenants ignores this. For a password, use header_refs and credentials.
        headers:
          X-Scope-OrgID: "${env:TEMPO_TENANT:-swarmkit}"
        # Tempo's defaults. Raise them with its max_attribute_bytes and max_bytes_per_trace.
        max_attribute_bytes: 2048
        max_trace_bytes: 5000000

# No processor: a batch would be acknowledged from memory, and a sampler would thin the log.
service:
  extensions: [swarmkit]
  pipelines:
    logs:
      receivers: [otlp, swarmkit]
      exporters: [swarmkit]
    traces:
      receivers: [otlp]
      exporters: [swarmkit]
  telemetry:
    metrics: {level: none}
