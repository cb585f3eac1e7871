#!/usr/bin/env bash
# Packs what `make build` made into dist/. The same source, Go and C compiler give the same bytes.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

name="sluice-${1:?usage: build/dist.sh VERSION}-linux-$(go env GOARCH)"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

pack() {
	tar --create --format=gnu --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX \
		--mtime="@${SOURCE_DATE_EPOCH:-946684800}" "$@"
}

make --silent install DESTDIR= PREFIX="$stage/$name"
make --silent layer DESTDIR="$stage/layer"

rm -rf dist
mkdir dist
pack --directory="$stage" "$name" | gzip --no-name >"dist/$name.tar.gz"
pack --directory="$stage/layer" fluent-bit usr >"dist/$name.layer.tar"
cd dist
sha256sum "$name".* | tee SHA256SUMS
