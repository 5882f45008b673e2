#!/bin/sh
# Starts swarmkit, in its workspace, with the back ends that the profiles name.
set -eu
store=duckdb
set -- --otlp-grpc 0.0.0.0:4317 --otlp-http 0.0.0.0:4318 --http 0.0.0.0:4319 --forward "$JAEGER_URL" "$@"

for profile in $(echo "$PROFILES" | tr , ' '); do
  case $profile in
  tempo) set -- "$@" --forward "$TEMPO_URL" ;;
  postgres)
    store=postgres
    SWARMKIT_DATABASE_URL="postgres://swarmkit:$(cat secrets/postgres)@$POSTGRES_ADDRESS/swarmkit"
    export SWARMKIT_DATABASE_URL
    set -- "$@" --config "$FLEET_CONFIG"
    ;;
  esac
done

# A profile that was forgotten must not start a second, empty log.
[ -e store ] || echo "$store" >store
if [ "$(cat store)" != "$store" ]; then
  echo "The log is in $(cat store), but COMPOSE_PROFILES asks for $store. To move it, see docs/operating.md." >&2
  exit 1
fi
exec swarmkit serve "$@"
