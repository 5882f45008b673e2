type: swarmkit

status:
  class: exporter
  stability:
    beta: [traces, logs]
