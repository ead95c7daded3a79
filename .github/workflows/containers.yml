# The same tests, on the official images of ClickHouse, Keeper and Kafka.
name: containers

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      CHUTE_REQUIRE_SERVERS: "1"
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/prerequisites
      - run: make test-containers
