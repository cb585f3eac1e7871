#!/usr/bin/env bash
# Prints the licences and notices of Go and of each module that is linked into what we ship.
set -euo pipefail
cd "$(dirname "$0")/.."

{
	echo "go $(go env GOVERSION) $(go env GOROOT)"
	CGO_ENABLED=1 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' ./plugin/... ./cmd/...
} | LC_ALL=C sort -u | while read -r module version folder; do
	find "$folder/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname '*notice*' \) |
		LC_ALL=C sort | while read -r file; do
		printf '\n===== %s %s: %s =====\n\n' "$module" "$version" "${file##*/}"
		cat "$file"
	done
done
