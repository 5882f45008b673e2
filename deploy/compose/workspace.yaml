# The workspace of docker-compose.yml. After a change: docker compose restart swarmkit
trace_url: http://localhost:16686/trace/{trace_id}

credentials:
  agents: {file: secrets/agents}
  prometheus: {file: secrets/prometheus}

tokens:
  - {name: agents, may: [write], secret_ref: agents}
  - {name: prometheus, may: [read], secret_ref: prometheus}
