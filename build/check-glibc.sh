#!/usr/bin/env bash
# Fails if a shared object needs a newer glibc than the one named.
set -euo pipefail

limit=${1:?usage: build/check-glibc.sh VERSION FILE...}
shift
for file in "$@"; do
	needed=$(readelf --dyn-syms --wide "$file" | grep -oP 'GLIBC_\K[0-9.]+' | sort -V | tail -n 1)
	if ! printf '%s\n' "$needed" "$limit" | sort -V --check=quiet; then
		echo "$file needs glibc $needed, which is newer than $limit; build it on Debian 12" >&2
		exit 1
	fi
	echo "$file needs glibc $needed"
done
