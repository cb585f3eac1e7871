#!/usr/bin/env bash
# Builds for each processor, and packs the results into dist/. The same source, Go and C compiler give the same bytes.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

version=${1:?usage: build/dist.sh VERSION ARCH:COMPILER...}
shift
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

pack() {
	tar --create --format=gnu --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX \
		--mtime="@${SOURCE_DATE_EPOCH:-946684800}" "$@"
}

rm -rf dist
mkdir dist
for target in "$@"; do
	arch=${target%%:*}
	compiler=${target#*:}
	if ! command -v "$compiler" >/dev/null; then
		echo "NOT BUILT: $arch needs $compiler; on Debian, install crossbuild-essential-$arch" >&2
		continue
	fi
	name="sluice-$version-linux-$arch"
	make --silent build ARCH="$arch" VERSION="$version"
	make --silent install ARCH="$arch" DESTDIR= PREFIX="$stage/$name"
	make --silent layer ARCH="$arch" DESTDIR="$stage/$name.layer"
	pack --directory="$stage" "$name" | gzip --no-name >"dist/$name.tar.gz"
	pack --directory="$stage/$name.layer" fluent-bit usr >"dist/$name.layer.tar"
done
cd dist
sha256sum sluice-* | tee SHA256SUMS
