VERSION ?= $(shell packaging/version)
PREFIX  ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)

GOLANGCI_VERSION := v2.16.0
GOLANGCI ?= .tools/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint

PM2_VERSION := 7.1.5
PM2 := .tools/pm2-$(PM2_VERSION)/node_modules/pm2/bin/pm2

NFPM_VERSION := v2.49.1
NFPM ?= .tools/nfpm-$(NFPM_VERSION)/nfpm
ARCHES ?= amd64 arm64
FORMATS ?= deb rpm archlinux tar
DIST ?= dist
MAINTAINER ?= The harness authors <maintainers@example.org>

export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -trimpath

.PHONY: bench build run screenshot test test-agents soak fuzz lint install package test-vm clean

build:
	packaging/compile '$(VERSION:v%=%)' bin/harness bin/harness-launch

# An example fleet in a throw-away state directory.
run: build
	@packaging/demo/up bin/harness

test:
	@.ci/setup
	go test ./...
# go test hides what a package that passes has to say.
	@go test -v -count=1 -run '^$$' ./systemd/systemdtest | grep '^SKIP' || true

# The soak tests at length, under the race detector. `make test` runs a short round.
KILLS ?= 200
SEED  ?= 1
EVENTS ?= 1000
soak:
	CGO_ENABLED=1 HARNESS_TEST_KILLS=$(KILLS) HARNESS_TEST_SEED=$(SEED) HARNESS_TEST_EVENTS=$(EVENTS) go test -race -count=1 -v -timeout 30m -run TestSoak ./cmd/harness

# Every fuzz target in turn. ONLY=REGEXP selects some.
FUZZTIME ?= 30s
fuzz:
	.ci/fuzz '$(FUZZTIME)' '$(value ONLY)'

# The real agent CLIs against a mock model, with no network. Needs root and Node.js 26.
test-agents:
	@.ci/setup
	agents=$$(.ci/agents) && HARNESS_TEST_AGENTS=$$agents go test ./cmd/harness -count 1 -parallel 4 -run '^TestRealAgents$$'

# Speed beside the peers. ONLY=REGEXP selects areas, and WRITE=1 puts their figures in docs/performance.md.
bench: export BENCH_ONLY = $(value ONLY)
bench: export BENCH_PM2 = $(PM2)
bench: build $(PM2)
	go build -o bin/bench ./internal/bench
	@$(if $(filter 0,$(shell id -u)),bash systemd/systemdtest/with-systemd) bin/bench >bin/bench.md; status=$$?; cat bin/bench.md; exit $$status
	$(if $(WRITE),bin/bench publish bin/bench.md docs/performance.md)

$(PM2):
	@.ci/setup
	npm install --prefix .tools/pm2-$(PM2_VERSION) --ignore-scripts --no-audit --no-fund --loglevel=error pm2@$(PM2_VERSION)

lint: $(GOLANGCI)
	go vet ./...
	$(GOLANGCI) run ./...

$(GOLANGCI):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

# Needs tmux, fontconfig, and the DejaVu and Symbola fonts. Root borrows the tests' private user manager.
screenshot: build
	go build -o bin/screenshot ./packaging/screenshot
	$(if $(filter 0,$(shell id -u)),systemd/systemdtest/with-systemd) packaging/screenshot/shoot bin >bin/dashboard.png
	mv bin/dashboard.png docs/dashboard.png

install: build
	packaging/stage bin/stage
	install -D -m 755 bin/harness '$(DESTDIR)$(PREFIX)/bin/harness'
	install -D -m 755 -t '$(DESTDIR)$(PREFIX)/lib/harness' bin/harness-launch
	cd bin/stage && find share -type f -exec install -D -m 644 {} '$(abspath $(DESTDIR)$(PREFIX))/{}' \;
# Under any other prefix systemd would not find the unit, and `harness daemon install` writes one.
ifneq ($(filter /usr /usr/local,$(PREFIX)),)
	sed 's,/usr/bin/,$(PREFIX)/bin/,' packaging/harness.service >bin/stage/harness.service
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/lib/systemd/user' bin/stage/harness.service
endif

package: $(NFPM)
	VERSION='$(VERSION:v%=%)' NFPM='$(NFPM)' ARCHES='$(ARCHES)' FORMATS='$(FORMATS)' \
		DIST='$(DIST)' MAINTAINER='$(MAINTAINER)' packaging/build

$(NFPM):
	GOBIN=$(abspath $(@D)) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

# Slow. PARTS picks some of: limits upgrade conformance reboot.
test-vm:
	packaging/vm/run $(PARTS)

clean:
	rm -rf bin dist
