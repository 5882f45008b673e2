#!/bin/sh
# Writes dist/swarmkit_VERSION_OS_ARCH.tar.gz and dist/checksums.txt. DuckDB needs cgo, so each
# platform's archive is built on that platform.
set -eu
cd "$(dirname "$0")/.."
version=${1:?usage: dist.sh VERSION} go=${GO:-go}
name=swarmkit_${version}_$("$go" env GOOS)_$("$go" env GOARCH)
root=dist/$name

rm -rf dist
mkdir -p "$root/completions"
CGO_ENABLED=1 "$go" build -trimpath -o "$root/swarmkit" \
  -ldflags "-s -w -X github.com/swarmkit/swarmkit/internal/cli.release=$version" ./cmd/swarmkit
"$root/swarmkit" completion bash >"$root/completions/swarmkit.bash"
"$root/swarmkit" completion zsh >"$root/completions/_swarmkit"
"$root/swarmkit" completion fish >"$root/completions/swarmkit.fish"
cp -R collector-config dashboards docs "$root"
for file in README.md LICENSE* NOTICE*; do
  if [ -e "$file" ]; then cp "$file" "$root"; fi
done

cd dist
tar -czf "$name.tar.gz" "$name"
if command -v sha256sum >/dev/null; then sha256sum "$name.tar.gz"; else shasum -a 256 "$name.tar.gz"; fi >checksums.txt
cat checksums.txt
