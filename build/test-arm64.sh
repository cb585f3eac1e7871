#!/usr/bin/env bash
# Checks under qemu-user that an arm64 build hashes and stores as this machine's does.
# It needs Debian's crossbuild-essential-arm64 and qemu-user.
set -euo pipefail
cd "$(dirname "$0")/.."

export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
make build ARCH=arm64

# These pin hashes, ids and stored formats to fixed bytes.
CGO_ENABLED=1 GOARCH=arm64 CC=aarch64-linux-gnu-gcc go test -trimpath -vet=off -exec qemu-aarch64 \
	-run 'Pinned|IDs|StoredForm' \
	./internal/output/forward/placement ./internal/output/mongo/document ./internal/storage/queue

SLUICE_ARM64=$PWD/bin/arm64 go test -count=1 -run Arm64 ./tests
