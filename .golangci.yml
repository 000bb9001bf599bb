version: "2"

run:
  build-tags: [full, guest, soak]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/underspan/underspan]

linters:
  enable: [bodyclose, depguard, errorlint, exhaustive, misspell, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    misspell:
      ignore-rules: [rela]
    depguard:
      # Data flows one way, and each package imports only what lies before it.
      rules:
        record:
          list-mode: strict
          files: ["**/internal/{record,cause}/*.go", "!$test"]
          allow: [$gostd]
        timeline:
          list-mode: strict
          files: ["**/internal/{syscalls,gobinary,v8binary,timeline}/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/underspan/underspan/internal/record
            - github.com/underspan/underspan/internal/syscalls
        probe:
          files: ["**/internal/probe/*.go", "!$test"]
          deny:
            - {pkg: go.opentelemetry.io, desc: the logic knows nothing of the Collector}
            - {pkg: github.com/underspan/underspan/internal/lane, desc: it lies after the probes}
            - {pkg: github.com/underspan/underspan/internal/join, desc: it lies after the probes}
        join:
          list-mode: strict
          files: ["**/internal/{lane,join}/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/underspan/underspan/internal/record
            - github.com/underspan/underspan/internal/syscalls
            - github.com/underspan/underspan/internal/timeline
            - github.com/underspan/underspan/internal/lane
        judge:
          list-mode: strict
          files: ["**/internal/{account,follow,baseline,judge}/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/underspan/underspan/internal/record
            - github.com/underspan/underspan/internal/syscalls
            - github.com/underspan/underspan/internal/timeline
            - github.com/underspan/underspan/internal/lane
            - github.com/underspan/underspan/internal/cause
            - github.com/underspan/underspan/internal/account
            - github.com/underspan/underspan/internal/follow
            - github.com/underspan/underspan/internal/baseline
            - github.com/hashicorp/golang-lru/v2
        domain:
          list-mode: strict
          files: ["**/internal/domain/*.go", "!$test"]
          allow: [$gostd, github.com/hashicorp/golang-lru/v2]
