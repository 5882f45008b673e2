#!/bin/sh
# Makes the secrets that are missing, in a folder for each service that needs them.
set -eu
cd "${1:?usage: secrets.sh DIR}"
mkdir -p swarmkit prometheus grafana postgres
# The services run as different users. What keeps a secret private is who mounts its volume.
umask 022

for secret in swarmkit/agents swarmkit/prometheus swarmkit/postgres grafana/admin; do
  if [ ! -s "$secret" ]; then
    od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$secret.new"
    mv "$secret.new" "$secret"
  fi
done
cp swarmkit/prometheus prometheus/token
cp swarmkit/postgres postgres/password
