# For the collector that you already run, with swarmkit behind it. It needs file_storage and
# probabilistic_sampler, which the contrib distribution and builder.yaml have.
# $SWARMKIT_TOKEN is a token of swarmkit's with the write permission.

extensions:
  file_storage/swarmkit:
    # The queue holds events that swarmkit has not redacted yet, so keep the folder private.
    directory: ${env:QUEUE_DIR:-/var/lib/otelcol/swarmkit}
    create_directory: true
    directory_permissions: "0700"
    # Senders are acknowledged from this queue, so it has to be on the disk.
    fsync: true

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC:-127.0.0.1:4317}
        max_recv_msg_size_mib: 64
      http:
        endpoint: ${env:OTLP_HTTP:-127.0.0.1:4318}
        max_request_body_size: 67108864

processors:
  probabilistic_sampler:
    sampling_percentage: 10

exporters:
  otlp_grpc/swarmkit:
    # Use https://host:port. Plain text needs SWARMKIT_INSECURE=true, and shows the token to the network.
    endpoint: ${env:SWARMKIT_ENDPOINT}
    tls:
      insecure: ${env:SWARMKIT_INSECURE:-false}
    headers:
      Authorization: Bearer ${env:SWARMKIT_TOKEN}
    timeout: 60s
    sending_queue:
      storage: file_storage/swarmkit
      sizer: bytes
      queue_size: 4294967296
    retry_on_failure:
      initial_interval: 1s
      # Never give up. swarmkit stores a repeated event once.
      max_elapsed_time: 0
  otlp_grpc/backend:
    endpoint: ${env:BACKEND_ENDPOINT}
    tls:
      insecure: ${env:BACKEND_INSECURE:-false}

service:
  extensions: [file_storage/swarmkit]
  pipelines:
    # The audit path has pipelines of its own, with no sampling, filtering or batching. It needs the
    # logs too: they carry a run's events while it is still open.
    traces/audit:
      receivers: [otlp]
      exporters: [otlp_grpc/swarmkit]
    logs/audit:
      receivers: [otlp]
      exporters: [otlp_grpc/swarmkit]
    # Your own pipeline, as before. These spans do not pass through swarmkit's redaction.
    traces:
      receivers: [otlp]
      processors: [probabilistic_sampler]
      exporters: [otlp_grpc/backend]
