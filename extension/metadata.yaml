type: swarmkit

status:
  class: extension
  stability:
    beta: [extension]
