# swarmkit with Jaeger, Prometheus and Grafana. docs/operating.md explains it.
#
#   docker compose up -d
#   COMPOSE_PROFILES=tempo,postgres docker compose up -d
#
# Choose profiles with that variable: unlike --profile, it also tells swarmkit to use them.
name: swarmkit

services:
  # Makes random secrets on the first start. Each service can read only the volume that is its own.
  secrets:
    image: debian:bookworm-slim
    entrypoint: [sh, /deploy/secrets.sh, /secrets]
    network_mode: none
    volumes:
      - ./deploy/compose:/deploy:ro
      - swarmkit-secrets:/secrets/swarmkit
      - prometheus-secrets:/secrets/prometheus
      - grafana-secrets:/secrets/grafana
      - postgres-secrets:/secrets/postgres

  swarmkit:
    build: .
    entrypoint: [sh, /deploy/start.sh]
    environment:
      PROFILES: ${COMPOSE_PROFILES:-}
      JAEGER_URL: http://jaeger:4317
      TEMPO_URL: http://tempo:4317
      POSTGRES_ADDRESS: postgres:5432
      FLEET_CONFIG: /etc/swarmkit/collector-config/fleet.yaml
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
      - 127.0.0.1:4319:4319
    volumes:
      - swarmkit:/var/lib/swarmkit
      - swarmkit-secrets:/var/lib/swarmkit/secrets:ro
      - ./deploy/compose/workspace.yaml:/var/lib/swarmkit/workspace.yaml:ro
      - ./deploy/compose:/deploy:ro
    depends_on:
      secrets: {condition: service_completed_successfully}
      postgres: {condition: service_healthy, required: false}
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 1m
    restart: unless-stopped

  jaeger:
    image: jaegertracing/jaeger:2.15.0
    ports:
      - 127.0.0.1:16686:16686
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.13.3
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --enable-feature=exemplar-storage
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - prometheus:/prometheus
      - prometheus-secrets:/etc/prometheus/secrets:ro
      - ./deploy/compose/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ./dashboards/prometheus/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    depends_on:
      secrets: {condition: service_completed_successfully}
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.0.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/admin
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - grafana:/var/lib/grafana
      - grafana-secrets:/secrets:ro
      - ./dashboards/grafana:/etc/grafana/dashboards:ro
      - ./dashboards/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./dashboards/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
    depends_on:
      secrets: {condition: service_completed_successfully}
    restart: unless-stopped

  tempo:
    profiles: [tempo]
    image: grafana/tempo:2.9.2
    command: [-config.file=/etc/tempo.yaml]
    volumes:
      - tempo:/var/tempo
      - ./deploy/compose/tempo.yaml:/etc/tempo.yaml:ro
    restart: unless-stopped

  postgres:
    profiles: [postgres]
    image: postgres:18.6-bookworm
    environment:
      POSTGRES_USER: swarmkit
      POSTGRES_PASSWORD_FILE: /secrets/password
    healthcheck:
      # By TCP, which the server does not yet offer while it sets itself up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, swarmkit]
      interval: 5s
      retries: 24
    volumes:
      - postgres:/var/lib/postgresql
      - postgres-secrets:/secrets:ro
    depends_on:
      secrets: {condition: service_completed_successfully}
    restart: unless-stopped

volumes:
  swarmkit:
  prometheus:
  grafana:
  tempo:
  postgres:
  swarmkit-secrets:
  prometheus-secrets:
  grafana-secrets:
  postgres-secrets:
