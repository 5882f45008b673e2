# Under every configuration: no port for the collector's own metrics, and no chatter.
service:
  telemetry:
    metrics:
      level: none
    logs:
      level: warn
      disable_caller: true
      disable_stacktrace: true
