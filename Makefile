# Servers and data sets are downloaded on first use; docs/testing.md has the details.

GOLANGCI_LINT ?= golangci-lint
# More flags for go test, as in TESTFLAGS='-run Placement -v'.
TESTFLAGS ?=
# More flags for chute-lab, as in LABFLAGS='--rows 500000'.
LABFLAGS ?=
# What "chute version" prints, and the version of the packages and the image.
VERSION ?= $(shell sh configs/package/version.sh)
# The architectures that get packages.
ARCHES ?= amd64 arm64
# A tag cannot hold a plus.
IMAGE ?= chute:$(subst +,_,$(VERSION))

nfpm_version = v2.48.0
nfpm = bin/nfpm-$(nfpm_version)/nfpm
go_build = CGO_ENABLED=0 go build -trimpath
build_chute = $(go_build) -ldflags '-X github.com/chute-ingest/chute/app/cli.stampedVersion=$(VERSION)'
# Without -count, Go would reuse a result although the chute binary that a test builds has changed.
go_test = go test -count=1 -parallel 4 -timeout 30m
delivery_tests = OneShardOf|TwoShardsOf|ServerFacts|Brokers|TwentyKills|GroupCommit|OffsetsOfAnOpenBatch|RowsThatTheServer|AnAlter|WhatPasses|RowsFlow
placement_tests = KeysAgree|RealisticKeys|RowsLand|RandSpreads
type_tests = ValuesEqual|OpenTypes|ServerTakes|TypedPaths|ColumnsAreFilled|RandomSchemas|AvroAs|ProtobufAs
version_tests = ^Test($(delivery_tests)|$(placement_tests)|$(type_tests))

need = @command -v $(1) >/dev/null || { echo 'missing prerequisite: $(1); $(2)' >&2; exit 1; }

.PHONY: build test test-versions test-containers test-packages packages image demo playground bench chaos lint chute-lab need-go need-npm need-python need-docker need-version

build: need-go
	$(build_chute) -o bin/chute ./cmd/chute

test: need-go need-npm need-python
	$(go_test) $(TESTFLAGS) ./...

test-versions: need-go need-npm need-python
	CHUTE_CLICKHOUSE_VERSION=24.8 CHUTE_KAFKA_VERSION=4.4 $(go_test) -run '$(version_tests)' $(TESTFLAGS) ./integration
	CHUTE_CLICKHOUSE_VERSION=26.7 CHUTE_KAFKA_VERSION=2.8 $(go_test) -run '$(version_tests)' $(TESTFLAGS) ./integration

test-containers: need-go need-npm need-docker
	CHUTE_BACKEND=containers $(go_test) -tags containers $(TESTFLAGS) ./...

# Run as root, on a machine that can be thrown away: it installs the deb, and purges it.
test-packages: ARCHES = $(shell go env GOHOSTARCH)
test-packages: need-npm packages
	CHUTE_PACKAGED_VERSION=$(VERSION) $(go_test) -run '^TestInstall' $(TESTFLAGS) ./integration

packages: need-version build $(nfpm)
	rm -rf bin/packages
	mkdir -p bin/packages bin/completion
	set -e; for shell in bash zsh fish; do bin/chute completion $$shell > bin/completion/$$shell; done
	set -e; export GOOS=linux GOARCH VERSION=$(VERSION); for GOARCH in $(ARCHES); do \
		$(build_chute) -o bin/linux-$$GOARCH/chute ./cmd/chute; \
		for format in deb rpm; do \
			$(nfpm) package --config configs/package/nfpm.yaml --packager $$format --target bin/packages; \
		done; \
	done

$(nfpm): | need-go
	GOBIN='$(CURDIR)/$(@D)' CGO_ENABLED=0 go install -trimpath github.com/goreleaser/nfpm/v2/cmd/nfpm@$(nfpm_version)

image: need-docker need-version
	docker build --build-arg VERSION=$(VERSION) --tag $(IMAGE) .

demo: need-npm build chute-lab
	CHUTE_BINARY=bin/chute bin/chute-lab demo $(LABFLAGS)

playground: need-npm build chute-lab
	bin/chute-lab playground $(LABFLAGS)

bench: need-npm build chute-lab
	CHUTE_BINARY=bin/chute bin/chute-lab load $(LABFLAGS)

chaos: need-python build chute-lab
	CHUTE_BINARY=bin/chute bin/chute-lab chaos $(LABFLAGS)

lint: need-go
	$(call need,$(GOLANGCI_LINT),install golangci-lint 2 built with Go 1.26 or later)
	$(GOLANGCI_LINT) run ./...
	$(GOLANGCI_LINT) run --build-tags containers,purego ./integration/testcluster ./batcher/column ./internal/marks
	cd integration/deploy/kubetypes && $(GOLANGCI_LINT) run ./...

chute-lab: need-go
	$(go_build) -o bin/chute-lab ./cmd/chute-lab

need-go:
	$(call need,go,install Go 1.26 or later)

need-npm:
	$(call need,npm,install Node.js: npm downloads the ClickHouse engine and the data sets)

need-python:
	$(call need,python3,install Python 3 with pip: it downloads and runs the ClickHouse servers)

need-docker:
	$(call need,docker,install Docker)

need-version:
	@test -n '$(VERSION)' || { echo 'git gives no version here: name one, as in VERSION=v1.2.0' >&2; exit 1; }
