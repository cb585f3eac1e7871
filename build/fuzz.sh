#!/usr/bin/env bash
# Runs each fuzz target for the given time, one after another, and lists those that failed.
set -euo pipefail
cd "$(dirname "$0")/.."

duration=${1:?usage: build/fuzz.sh DURATION}
failed=()
while IFS=: read -r -u 3 file declaration; do
	package=./${file%/*} target=${declaration#func }
	echo "== $package $target"
	# By default, shrinking one new input may take a minute, during which nothing else is tried.
	go test -run '^$' -fuzz "^$target\$" -fuzztime "$duration" -fuzzminimizetime 100x "$package" ||
		failed+=("$package $target")
done 3< <(grep -roE --include='*_test.go' '^func Fuzz\w*' cmd internal plugin tests | sort)

if ((${#failed[@]})); then
	printf 'failed: %s\n' "${failed[@]}" >&2
	exit 1
fi
