# Servers and data sets are downloaded on first use; docs/testing.md has the details.

GOLANGCI_LINT ?= golangci-lint
# More flags for go test, as in TESTFLAGS='-run Placement -v'.
TESTFLAGS ?=
# More flags for chute-lab, as in LABFLAGS='--rows 500000'.
LABFLAGS ?=

need = @command -v $(1) >/dev/null || { echo 'missing prerequisite: $(1); $(2)' >&2; exit 1; }

.PHONY: build test demo bench chaos lint chute-lab need-go need-npm

build: need-go
	CGO_ENABLED=0 go build -trimpath -o bin/chute ./cmd/chute

# Without -count, Go would reuse a result although the chute binary that a test builds has changed.
test: need-go need-npm
	go test -count=1 -parallel 4 -timeout 30m $(TESTFLAGS) ./...

demo: need-npm build chute-lab
	CHUTE_BINARY=bin/chute bin/chute-lab demo $(LABFLAGS)

bench: need-npm build chute-lab
	CHUTE_BINARY=bin/chute bin/chute-lab load $(LABFLAGS)

chaos: need-npm build chute-lab
	CHUTE_BINARY=bin/chute bin/chute-lab chaos $(LABFLAGS)

lint: need-go
	$(call need,$(GOLANGCI_LINT),install golangci-lint 2 built with Go 1.26 or later)
	$(GOLANGCI_LINT) run ./...

chute-lab: need-go
	CGO_ENABLED=0 go build -trimpath -o bin/chute-lab ./cmd/chute-lab

need-go:
	$(call need,go,install Go 1.26 or later)

need-npm:
	$(call need,npm,install Node.js: npm downloads the ClickHouse engine and the data sets)
