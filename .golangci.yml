version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gochecknoinits
    - gocognit
    - gocritic
    - godox
    - importas
    - intrange
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      # No import runs upwards; docs/architecture.md has the order.
      rules:
        internal:
          files: ["${base-path}/internal/*.go", "${base-path}/internal/**/*.go"]
          deny:
            - {pkg: github.com/chute-ingest/chute/topology, desc: it stands above internal}
            - {pkg: github.com/chute-ingest/chute/batcher, desc: it stands above internal}
            - {pkg: github.com/chute-ingest/chute/sharding, desc: it stands above internal}
            - {pkg: github.com/chute-ingest/chute/ingest, desc: it stands above internal}
            - {pkg: github.com/chute-ingest/chute/app, desc: it stands above internal}
        topology:
          files: ["${base-path}/topology/*.go", "${base-path}/topology/**/*.go"]
          deny:
            - {pkg: github.com/chute-ingest/chute/batcher, desc: it stands above topology}
            - {pkg: github.com/chute-ingest/chute/sharding, desc: it stands above topology}
            - {pkg: github.com/chute-ingest/chute/ingest, desc: it stands above topology}
            - {pkg: github.com/chute-ingest/chute/app, desc: it stands above topology}
        batcher:
          files: ["${base-path}/batcher/*.go", "${base-path}/batcher/**/*.go"]
          deny:
            - {pkg: github.com/chute-ingest/chute/sharding, desc: it stands above batcher}
            - {pkg: github.com/chute-ingest/chute/ingest, desc: it stands above batcher}
            - {pkg: github.com/chute-ingest/chute/app, desc: it stands above batcher}
        sharding:
          files: ["${base-path}/sharding/*.go", "${base-path}/sharding/**/*.go"]
          deny:
            - {pkg: github.com/chute-ingest/chute/ingest, desc: it stands above sharding}
            - {pkg: github.com/chute-ingest/chute/app, desc: it stands above sharding}
        ingest:
          files: ["${base-path}/ingest/*.go", "${base-path}/ingest/**/*.go"]
          deny:
            - {pkg: github.com/chute-ingest/chute/app, desc: it stands above ingest}
        config:
          files: ["${base-path}/app/config/*.go"]
          deny:
            - {pkg: github.com/chute-ingest/chute/ingest, desc: config only parses}
        product:
          files: ["!$test", "!${base-path}/integration/**", "!${base-path}/cmd/chute-lab/**"]
          deny:
            - {pkg: github.com/chute-ingest/chute/integration, desc: it is for tests and the lab}
        parts:
          files: ["${base-path}/ingest/*/*.go", "!${base-path}/ingest/simulation/*.go"]
          deny:
            - {pkg: github.com/chute-ingest/chute/ingest$, desc: a part does not know the loop}
    errcheck:
      # Where a failed Close loses data, as for a written file, the code checks it.
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (*io.PipeReader).Close
        - (*net.conn).Close
        - (*os.File).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - os.Remove
        - os.RemoveAll
    gocognit:
      min-complexity: 30
    importas:
      # Their own names are those of too many variables.
      no-unaliased: true
      alias:
        - {pkg: github.com/chute-ingest/chute/internal/clickhouse/conn, alias: chconn}
        - {pkg: github.com/chute-ingest/chute/internal/clickhouse/sql, alias: chsql}
        - {pkg: github.com/chute-ingest/chute/internal/clickhouse/types, alias: chtype}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/chute-ingest/chute

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
