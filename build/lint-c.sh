#!/usr/bin/env bash
# Compiles our C with warnings as errors. CGO_CFLAGS would hold Go's own C to that too, and it fails.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for folder in internal/fluentbit/hostapi plugin/* tests/host; do
	if [[ $folder == plugin/* ]]; then
		go tool cgo -objdir "$scratch" -- -I "$folder" "$folder/main.go" # for _cgo_export.h
	fi
	for file in "$folder"/*.c; do
		cc -O2 -Wall -Wextra -Werror -I "$scratch" -c "$file" -o "$scratch/lint.o"
	done
done
