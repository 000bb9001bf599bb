version: "2"

run:
  build-tags: [full, guest, soak]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/underspan/underspan]

linters:
  enable: [bodyclose, depguard, errorlint, exhaustive, forbidigo, misspell, mnd, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    rules:
      # In the packages that decide a verdict, every tuned number has a name and a source in rules.go.
      - linters: [mnd, forbidigo]
        path-except: internal/causal/(lane|join|calls|account|follow|baseline|judge|runtimes/\w+)/\w+\.go
      - linters: [mnd, forbidigo]
        path: (/rules|_test|/account/calls)\.go
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid: [{pattern: ^time\.(Micro|Milli)second$, msg: name this tolerance in rules.go}]
    mnd:
      ignored-numbers: ["2"] # a half, or both ends
    misspell:
      ignore-rules: [rela]
    depguard:
      # A folder of internal/ imports only itself and the folders before it in docs/architecture.md.
      # In lax mode the longer prefix wins, so a folder that is not listed is denied.
      rules:
        base:
          list-mode: lax
          files: ["**/internal/base/**", "!$test"]
          deny: &ours [{pkg: github.com/underspan/underspan/, desc: it lies later in the order of imports}]
          allow:
            - github.com/underspan/underspan/internal/base/
        model:
          list-mode: lax
          files: ["**/internal/model/**", "!$test"]
          deny: *ours
          allow:
            - github.com/underspan/underspan/api/
            - github.com/underspan/underspan/internal/base/
            - github.com/underspan/underspan/internal/model/
        host:
          list-mode: lax
          files: ["**/internal/host/**", "!$test"]
          deny: *ours
          allow:
            - github.com/underspan/underspan/api/
            - github.com/underspan/underspan/internal/base/
            - github.com/underspan/underspan/internal/model/
            - github.com/underspan/underspan/internal/host/
        causal:
          list-mode: lax
          files: ["**/internal/causal/**", "!$test"]
          deny: *ours
          allow:
            - github.com/underspan/underspan/api/
            - github.com/underspan/underspan/internal/base/
            - github.com/underspan/underspan/internal/model/
            - github.com/underspan/underspan/internal/host/
            - github.com/underspan/underspan/internal/causal/
        kernel:
          list-mode: lax
          files: ["**/internal/kernel/**", "!$test"]
          deny: *ours
          allow:
            - github.com/underspan/underspan/api/
            - github.com/underspan/underspan/internal/base/
            - github.com/underspan/underspan/internal/model/
            - github.com/underspan/underspan/internal/host/
            - github.com/underspan/underspan/internal/causal/
            - github.com/underspan/underspan/internal/kernel/
        hub:
          list-mode: lax
          files: ["**/internal/hub/**", "!$test"]
          deny: *ours
          allow:
            - github.com/underspan/underspan/api/
            - github.com/underspan/underspan/internal/base/
            - github.com/underspan/underspan/internal/model/
            - github.com/underspan/underspan/internal/host/
            - github.com/underspan/underspan/internal/causal/
            - github.com/underspan/underspan/internal/kernel/
            - github.com/underspan/underspan/internal/hub
        storage:
          list-mode: lax
          files: ["**/internal/storage/**", "!$test"]
          deny: *ours
          allow:
            - github.com/underspan/underspan/api/
            - github.com/underspan/underspan/internal/base/
            - github.com/underspan/underspan/internal/model/
            - github.com/underspan/underspan/internal/host/
            - github.com/underspan/underspan/internal/causal/
            - github.com/underspan/underspan/internal/kernel/
            - github.com/underspan/underspan/internal/hub
            - github.com/underspan/underspan/internal/storage/
        present:
          list-mode: lax
          files: ["**/internal/present/**", "!$test"]
          deny: *ours
          allow:
            - github.com/underspan/underspan/api/
            - github.com/underspan/underspan/docs
            - github.com/underspan/underspan/internal/base/
            - github.com/underspan/underspan/internal/model/
            - github.com/underspan/underspan/internal/host/
            - github.com/underspan/underspan/internal/causal/
            - github.com/underspan/underspan/internal/kernel/
            - github.com/underspan/underspan/internal/hub
            - github.com/underspan/underspan/internal/storage/
            - github.com/underspan/underspan/internal/present/
        replay:
          list-mode: lax
          files: ["**/internal/replay/**", "!$test"]
          deny: *ours
          allow:
            - github.com/underspan/underspan/api/
            - github.com/underspan/underspan/internal/base/
            - github.com/underspan/underspan/internal/model/
            - github.com/underspan/underspan/internal/host/
            - github.com/underspan/underspan/internal/causal/
            - github.com/underspan/underspan/internal/kernel/
            - github.com/underspan/underspan/internal/hub
            - github.com/underspan/underspan/internal/storage/
            - github.com/underspan/underspan/internal/present/
            - github.com/underspan/underspan/internal/replay/
        components:
          files: ["**/{receiver,processor,connector,exporter,extension,converter}/**", "!$test"]
          deny:
            - {pkg: github.com/underspan/underspan/internal/app/cli, desc: the commands are built on the components}
            - {pkg: github.com/underspan/underspan/testbed, desc: it is for tests}
        runtimes:
          list-mode: lax
          files: ["**/*.go", "!**/internal/causal/runtimes/**"]
          deny: [{pkg: github.com/underspan/underspan/internal/causal/runtimes/, desc: only the registry names a runtime}]
          allow: [github.com/underspan/underspan/internal/causal/runtimes/registry]
        verdict:
          list-mode: lax
          files:
            - "**/internal/model/{record,syscalls,cause,timeline,domain}/**"
            - "**/internal/causal/{rule,lane,runtimes,join,account,follow,baseline,judge}/**"
            - "**/internal/kernel/probe/**"
            - "!$test"
          deny:
            - {pkg: go.opentelemetry.io, desc: what a verdict passes through knows nothing of the Collector}
          allow: [go.opentelemetry.io/ebpf-profiler/maccess] # which only reads machine code
