#!/usr/bin/env bash
# Prints the version of this source tree: git's description of it, or else what
# `git archive` wrote into build/revision, or else "dev".
set -euo pipefail
cd "$(dirname "$0")/.."

# Without the test, an archive unpacked inside another repository would take that one's version.
if [[ -e .git ]] && git describe --tags --always --dirty 2>/dev/null; then
	exit
fi
read -r version _ <build/revision
[[ $version != \$* ]] || version=dev
echo "$version"
