#!/usr/bin/env bash
# Profiles the plugin under the benchmark's jobs, and writes build/cpu.pgo. It needs what `make bench` needs.
set -euo pipefail
cd "$(dirname "$0")/.."

root=$PWD
SLUICE_PROFILES=$(mktemp -d)
export SLUICE_PROFILES
trap 'rm -rf "$SLUICE_PROFILES"' EXIT

plugin=$SLUICE_PROFILES/out_sluice.so
CGO_ENABLED=1 go build -trimpath -buildvcs=false -tags cpuprofile -buildmode=c-shared -o "$plugin" ./plugin/out_sluice
go run ./tests/bench -plugin "$plugin" -contenders sluice -rounds 2 -records 1440000 \
	-jobs '^(route|interleaved|enrich|json|file|mongo|node-backlog|node-docker-lines|node-stack-traces)$'

# Only call stacks in Go are of use to the compiler.
cd "$SLUICE_PROFILES"
go tool pprof -proto -symbolize=none -ignore=ExternalCode -output="$root/build/cpu.pgo" out_sluice.so ./*.prof
