VERSION  := $(or $(VERSION),$(shell build/version.sh))
PREFIX   ?= /usr/local
GO       ?= go
FUZZTIME ?= 30s
DOCKER   ?= docker
IMAGE    ?= sluice

# What a build on Debian 12 needs. Fluent Bit's images have at least this.
GLIBC := 2.34

BUILD := $(GO) build -trimpath -buildvcs=false -ldflags "-s -w -X sluice/internal/version.release=$(VERSION)"

.PHONY: build demo test test-sharded faults fuzz bench lint clean
.PHONY: all generate check-glibc install install-programs layer dist images

.DELETE_ON_ERROR:

all: build bin/THIRD_PARTY_LICENSES

build:
	CGO_ENABLED=1 $(BUILD) -buildmode=c-shared -o bin/out_sluice.so ./plugin/out_sluice
	CGO_ENABLED=1 $(BUILD) -buildmode=c-shared -o bin/in_mongo_tail.so ./plugin/in_mongo_tail
	CGO_ENABLED=0 $(BUILD) -o bin/sluice ./cmd/sluice
	@rm -f bin/*.h

demo: build
	$(GO) run ./tests/demo -plugin bin/out_sluice.so

test:
	$(GO) test -race -timeout 40m ./...
	$(GO) -C tests/manifests test -count=1 ./...

test-sharded:
	SLUICE_SHARDED=1 $(GO) test -count=1 -run Sharded ./internal/...

faults:
	SLUICE_FAULTS=full $(GO) test -count=1 -v -timeout 40m ./tests/faults

bench: build
	$(GO) run ./tests/bench $(BENCHFLAGS)

fuzz:
	build/fuzz.sh $(FUZZTIME)

lint:
	golangci-lint run ./...
	golangci-lint run --build-tags faultinject ./...
	cd tests/manifests && golangci-lint run ./...
	$(GO) vet ./...
	build/lint-c.sh
	shellcheck .ci/run build/*.sh

generate:
	$(GO) run ./internal/reference/generate docs

check-glibc: bin/sluice
	build/check-glibc.sh $(GLIBC) bin/*.so

# These two are remade only if a source is newer, so that `make && sudo make install` needs no Go.
bin/sluice: go.mod $(shell find cmd internal plugin -type f)
	$(MAKE) build

bin/THIRD_PARTY_LICENSES: go.mod build/licenses.sh
	mkdir -p bin
	build/licenses.sh >$@

install-programs: bin/sluice bin/THIRD_PARTY_LICENSES
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" bin/sluice
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/lib/sluice" bin/out_sluice.so bin/in_mongo_tail.so
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/sluice" LICENSE bin/THIRD_PARTY_LICENSES

install: install-programs
	find $(wildcard *.md) docs conf build/*/ -type f -exec install -D -m 644 {} "$(DESTDIR)$(PREFIX)/share/sluice/{}" ';'

# The files that the image adds to Fluent Bit's.
layer: override PREFIX = /usr/local
layer: install-programs
	install -D -m 644 conf/fluent-bit.conf "$(DESTDIR)/fluent-bit/etc/fluent-bit.conf"

dist: build
	build/dist.sh $(VERSION)

images:
	$(DOCKER) build $(IMAGE_FLAGS) --build-arg VERSION=$(VERSION) --target fluent-bit -t $(IMAGE):$(VERSION) .
	$(DOCKER) build $(IMAGE_FLAGS) --build-arg VERSION=$(VERSION) --target init -t $(IMAGE)-init:$(VERSION) .

clean:
	rm -rf bin dist
