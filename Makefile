VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX  ?= /usr/local
GO      ?= go

BUILD := $(GO) build -trimpath -ldflags "-s -w -X sluice/internal/version.release=$(VERSION)"

.PHONY: build demo test test-sharded faults fuzz bench lint clean

build:
	CGO_ENABLED=1 $(BUILD) -buildmode=c-shared -o bin/out_sluice.so ./plugin/out_sluice
	CGO_ENABLED=1 $(BUILD) -buildmode=c-shared -o bin/in_mongo_tail.so ./plugin/in_mongo_tail
	CGO_ENABLED=0 $(BUILD) -o bin/sluice ./cmd/sluice
	@rm -f bin/*.h

demo: build
	$(GO) run ./tests/demo -plugin bin/out_sluice.so

test:
	$(GO) test -race -timeout 40m ./...

test-sharded:
	SLUICE_SHARDED=1 $(GO) test -count=1 -run Sharded ./internal/...

faults:
	SLUICE_FAULTS=full $(GO) test -count=1 -v -timeout 40m ./tests/faults

bench: build
	$(GO) run ./tests/bench $(BENCHFLAGS)

clean:
	rm -rf bin dist
