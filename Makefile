VERSION  := $(or $(VERSION),$(shell build/version.sh))
PREFIX   ?= /usr/local
GO       ?= go
FUZZTIME ?= 30s
DOCKER   ?= docker
IMAGE    ?= sluice

# ARCH is the processor to build for, and ARCHES those of `make dist` and `make images`.
# A build for another than this machine's goes into bin/ARCH, and needs Debian's cross compiler.
NATIVE   := $(patsubst x86_64,amd64,$(patsubst aarch64,arm64,$(shell uname -m)))
ARCH     := $(NATIVE)
ARCHES   := amd64 arm64
BIN      := bin
CC_amd64 := x86_64-linux-gnu-gcc
CC_arm64 := aarch64-linux-gnu-gcc
ifneq ($(ARCH),$(NATIVE))
BIN := bin/$(ARCH)
export GOARCH := $(ARCH)
export CC := $(CC_$(ARCH))
endif

# What a build on Debian 12 needs. Fluent Bit's images have at least this.
GLIBC := 2.34

# The profile that guides the compiler in the plugins, which `make pgo` makes. PGO=off halves the time of a first build.
PGO ?= build/cpu.pgo

BUILD := $(GO) build -trimpath -buildvcs=false -ldflags "-s -w -X sluice/internal/version.release=$(VERSION)"

.PHONY: build demo test test-quick test-race test-heavy test-outside test-sharded test-arm64 faults fuzz bench bench-commands pgo lint clean
.PHONY: all generate check-glibc install install-programs layer dist images

.DELETE_ON_ERROR:

all: build $(BIN)/THIRD_PARTY_LICENSES

build:
	CGO_ENABLED=1 $(BUILD) -pgo=$(PGO) -buildmode=c-shared -o $(BIN)/out_sluice.so ./plugin/out_sluice
	CGO_ENABLED=1 $(BUILD) -pgo=$(PGO) -buildmode=c-shared -o $(BIN)/in_mongo_tail.so ./plugin/in_mongo_tail
	CGO_ENABLED=0 $(BUILD) -o $(BIN)/sluice ./cmd/sluice
	@rm -f $(BIN)/*.h

demo: build
	$(GO) run ./tests/demo -plugin bin/out_sluice.so

# Tests named TestHeavy... compute for long in one goroutine. The race detector would find nothing in
# them and make them some twenty times slower, so they run without it, and not at all in the edit loop.
HEAVY := ^TestHeavy

# Many of these tests wait more than they compute, so more packages run at once than there are cores.
test-quick:
	$(GO) test $(TESTFLAGS) -p 8 -vet=off -short -skip '$(HEAVY)' ./cmd/... ./internal/... ./plugin/... ./tests/docs

test: SHELL := bash
test:
	@set -o pipefail; $(MAKE) -j1 --silent --keep-going TESTFLAGS=-json test-race test-heavy test-outside | $(GO) run ./tests/summary

test-race:
	$(GO) test $(TESTFLAGS) -race -timeout 40m -skip '$(HEAVY)' ./cmd/... ./internal/... ./plugin/...

test-heavy:
	$(GO) test $(TESTFLAGS) -run '$(HEAVY)' $(sort $(dir $(shell grep -rl --include='*_test.go' '^func TestHeavy' ./cmd ./internal ./plugin)))

# These run sluice in another process, where this one's race detector would not see it. The soak builds a plugin with its own.
test-outside:
	$(GO) test $(TESTFLAGS) -timeout 40m ./tests/...
	$(GO) -C tests/manifests test $(TESTFLAGS) -count=1 ./...

test-sharded:
	SLUICE_SHARDED=1 $(GO) test -count=1 -run Sharded ./internal/...

test-arm64:
	build/test-arm64.sh

faults:
	SLUICE_FAULTS=full $(GO) test -count=1 -v -timeout 40m ./tests/faults

bench: build
	$(GO) run ./tests/bench $(BENCHFLAGS)

bench-commands: build
	$(GO) run ./tests/bench/commands $(BENCHFLAGS)

pgo:
	build/pgo.sh

fuzz:
	build/fuzz.sh $(FUZZTIME)

lint:
	golangci-lint run ./...
	golangci-lint run --build-tags faultinject,cpuprofile ./...
	cd tests/manifests && golangci-lint run ./...
	$(GO) vet ./...
	build/lint-c.sh
	shellcheck .ci/run build/*.sh

generate:
	$(GO) run ./internal/reference/generate docs

check-glibc: $(BIN)/sluice
	build/check-glibc.sh $(GLIBC) $(BIN)/*.so

# These two are remade only if a source is newer, so that `make && sudo make install` needs no Go.
$(BIN)/sluice: go.mod $(shell find cmd internal plugin -type f)
	$(MAKE) build

$(BIN)/THIRD_PARTY_LICENSES: go.mod build/licenses.sh
	mkdir -p $(BIN)
	build/licenses.sh >$@

install-programs: $(BIN)/sluice $(BIN)/THIRD_PARTY_LICENSES
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" $(BIN)/sluice
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/lib/sluice" $(BIN)/out_sluice.so $(BIN)/in_mongo_tail.so
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/sluice" LICENSE $(BIN)/THIRD_PARTY_LICENSES

install: install-programs
	find $(wildcard *.md) docs conf build/*/ -type f -exec install -D -m 644 {} "$(DESTDIR)$(PREFIX)/share/sluice/{}" ';'

# The files that the image adds to Fluent Bit's.
layer: override PREFIX = /usr/local
layer: install-programs
	install -D -m 644 conf/fluent-bit.conf "$(DESTDIR)/fluent-bit/etc/fluent-bit.conf"

dist:
	build/dist.sh $(VERSION) $(foreach arch,$(ARCHES),$(arch):$(if $(filter $(NATIVE),$(arch)),$(CC),$(CC_$(arch))))

# Each image is tagged VERSION-ARCH, and that for this machine also VERSION.
image = $(DOCKER) build $(IMAGE_FLAGS) --platform linux/$* --target $(1) \
	--build-arg VERSION=$(VERSION) --build-arg BUILDER_PLATFORM=linux/$(NATIVE) \
	-t $(2):$(VERSION)-$* $(if $(filter $(NATIVE),$*),-t $(2):$(VERSION)) .

images: $(addprefix images-,$(ARCHES))

images-%:
	$(call image,fluent-bit,$(IMAGE))
	$(call image,init,$(IMAGE)-init)

clean:
	rm -rf bin dist
