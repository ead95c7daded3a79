name: ci

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  CHUTE_REQUIRE_SERVERS: "1" # a missing prerequisite fails a test, and does not skip it

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/prerequisites
      - run: make test

  versions:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/prerequisites
      - run: make test-versions
      - run: make chaos LABFLAGS='--faults 12 --rate 300'

  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - uses: golangci/golangci-lint-action@v9
        with:
          version: v2.12.2
          install-only: true
      - run: make lint

  packages:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # the version counts commits
      - uses: ./.github/actions/prerequisites
      - run: make packages
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: bin/packages
      - run: sudo --preserve-env env "PATH=$PATH" make test-packages

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - run: make image IMAGE=chute
      - run: test "$(docker run --rm --read-only chute version)" = "chute $(configs/package/version.sh)"
