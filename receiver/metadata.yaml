type: swarmkit

status:
  class: receiver
  stability:
    beta: [logs]
