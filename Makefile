# The builds, `make demo` and `make test-quick` need Go and make alone. Every other target
# installs what it lacks: Debian packages through tools/install-packages, the rest into .tools.

# One set of flags everywhere lets the builds, the tests and the collector builder
# share Go's cache.
export CGO_ENABLED := 0
export GOFLAGS := $(GOFLAGS) -trimpath
TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(PATH)

# The BPF objects are compared byte for byte, so clang's version matters.
CLANG ?= clang-14
STRIP ?= llvm-strip-14
CLANG_FORMAT ?= clang-format-14

# Everything but the full flavour, which takes many minutes to compile.
PACKAGES := ./api/... ./connector/... ./converter/... ./exporter/... ./extension/... ./internal/... ./processor/... ./receiver/... ./distro/...
BUILD := go build -ldflags='-s -w'

# The testbed's packages are of three kinds. Pure ones need only Go. Timed ones judge live timing,
# which a busy machine can change, so they alone get reruns. The rest need servers.
PURE := ./testbed/saved ./testbed/compatibility
TIMED := $(addprefix ./testbed/,chaos dashboard delivery dropin e2e fleet hostile kubernetes live metrics metrics/prometheus \
	packages profiles replay reports stacks storm zoo)
# The tests of the probes' loader are timed too: they watch real programs, and a busy kernel can skip a probe.
LOADER := internal/kernel/probe
TIMED += ./$(LOADER)
UNTIMED = $(filter-out $(PURE) $(TIMED),$(patsubst $(CURDIR)/%,./%,$(shell go list -f '{{if .TestGoFiles}}{{.Dir}}{{end}}' ./testbed/...)))

# $(call timed,PACKAGES,FLAGS) runs each failed test up to RERUNS more times, and names those tests at the end.
RERUNS ?= 2
timed = tools/test-timed $(RERUNS) '$(1)' $(2)

# Without root the tests that need it are skipped, and what only they use is not installed.
ROOT := $(filter 0,$(shell id -u 2>/dev/null))

BENCHES := bench-overhead bench-peers bench-throughput bench-scale bench-accuracy bench-storms bench-bytes bench-history

.PHONY: build build-core demo demo-replay test test-quick test-pure test-full test-kills bench $(BENCHES) bench-frameworks bench-governed bench-shed bench-cpus bench-memory bench-processor bench-stores bench-replay \
	fuzz lint generate check-generated tools services clean
.NOTPARALLEL:

build:
	$(BUILD) -o bin/underspan .

build-core:
	$(BUILD) -o bin/underspan-core ./distro/core

demo: build-core
	$(BUILD) -o bin/ ./testbed/demo/...
	@bin/demo

demo-replay: needs-venv build-core
	$(BUILD) -o bin/ ./testbed/demo/...
	testbed/servers/fetch $(TOOLS) clickhouse
	@bin/incident

# needs-PURPOSE installs the Debian packages of a purpose in the script's table.
needs-%:
	@tools/install-packages $*

services: needs-venv $(if $(ROOT),needs-testbed) build-core
	go -C testbed/services/goshop build -o $(CURDIR)/bin/ .
	$(BUILD) -o bin/ ./testbed/demo/... ./testbed/services/paced ./testbed/services/gohttp ./testbed/services/gogrpc ./testbed/services/goscenes ./testbed/services/upstream
	testbed/services/fetch $(TOOLS)
	$(if $(ROOT),testbed/services/fetch-newer $(TOOLS)/newer)

tools: services build $(TOOLS)/jaeger.stamp $(TOOLS)/grpcurl.stamp
	testbed/servers/fetch $(TOOLS)

$(TOOLS)/%.stamp: tools/%/go.mod tools/%/go.sum
	go -C tools/$* build -ldflags='-s -w $(TOOL_LDFLAGS)' -o $(TOOLS)/bin/ tool
	touch $@

# -short leaves out the live tests of the zoo and the loader, and the unit tests that need a C compiler or another release of Go.
test-quick: build-core
	go test -short $(PACKAGES) $(PURE) ./testbed/zoo

test-pure: build-core
	@go test $(filter-out %/$(LOADER),$(shell go list $(PACKAGES))) $(PURE)

# The timed packages run one at a time: each would be the other's noisy neighbour.
test: test-pure test-dashboard tools $(TOOLS)/gotestsum.stamp
	go test -count 1 -timeout 30m $(UNTIMED)
	$(call timed,$(TIMED),-p 1 -timeout 30m)

test-full: services build $(TOOLS)/generate.stamp $(TOOLS)/gotestsum.stamp
	$(call timed,./testbed/flavours,-timeout 60m -tags full)

test-kills: tools
	UNDERSPAN_KILLS=20 go test -count 1 -timeout 90m -v -run LosesAndDoublesNothing ./testbed/fleet

bench: $(BENCHES) bench-stacks bench-frameworks bench-governed bench-cpus bench-shed bench-processor bench-stores bench-replay bench-memory

bench-overhead bench-frameworks bench-peers bench-replay: needs-bench

$(BENCHES) bench-memory bench-shed: bench-%: services
	$(BUILD) -o bin/ ./testbed/bench
	bin/bench $*

# Three processes are watched in turn, so the rounds are a multiple of three.
bench-frameworks: services
	testbed/services/fetch $(TOOLS) frameworks
	$(BUILD) -o bin/ ./testbed/bench
	bin/bench -rounds 6 frameworks

# These keys undo what `underspan run` changes in the default configuration.
bench-governed: services
	$(BUILD) -o bin/ ./testbed/bench
	bin/bench -ebpf 'overhead_budget: 1%, profiles: {enabled: false}' -causal 'explain_all: false, cpu_budget: 10%, max_wait: 500ms' accuracy

bench-cpus: services
	$(BUILD) -o bin/ ./testbed/bench/cpus
	bin/cpus

bench-processor:
	go test -run '^$$' -bench . -skip HealthySpans -cpu 1 -benchmem ./processor/causalprocessor
	go test -run '^$$' -bench HealthySpans -cpu 1 -benchtime 25s -timeout 20m ./processor/causalprocessor

bench-stores: tools
	go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./testbed/fleet
	go test -run '^$$' -bench . -benchtime 3s -timeout 30m ./testbed/graph

bench-replay: services
	go test -run '^$$' -bench . -benchtime 5x -timeout 30m ./testbed/replay

FUZZ_TIME ?= 30s
fuzz:
	@set -e; for package in $$(go list $(PACKAGES)); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 1x $$package; \
		done; \
	done

# The full flavour's own source is one line, so it gets the linters that need not
# analyse its thousands of dependencies.
lint: needs-lint needs-venv $(TOOLS)/lint.stamp
	testbed/services/fetch $(TOOLS)
	testbed/servers/fetch $(TOOLS) clickhouse
	go vet -tags full,guest,soak $(PACKAGES) ./testbed/...
	golangci-lint run $(PACKAGES) ./testbed/...
	golangci-lint run --fast-only .
	cd testbed/services/goshop && golangci-lint run
	$(CLANG_FORMAT) --dry-run --Werror bpf/*.[ch] bpf/*/*.[ch] testbed/e2e/testdata/publisher/*.c testbed/e2e/testdata/hung/*.c \
		testbed/live/testdata/native/* testbed/replay/testdata/*.c
	$(TOOLS)/python/bin/ruff check testbed
	$(TOOLS)/python/bin/ruff format --check testbed
	$(TOOLS)/python/bin/mypy --strict --cache-dir $(TOOLS)/mypy testbed/zoo testbed/e2e testbed/hostile testbed/fleet testbed/live testbed/services/python
	$(TOOLS)/python/bin/mypy --strict --cache-dir $(TOOLS)/mypy-servers --python-executable $(TOOLS)/clickhouse/bin/python3 testbed/servers/clickhouse
	npm --prefix $(TOOLS)/node run --silent lint

# The builder also writes a main.go and a go.mod, so only its components.go is kept.
generate: needs-generate needs-protoc $(TOOLS)/generate.stamp
	bpf2go -go-package probe -output-dir internal/kernel/probe -output-stem probes -target amd64,arm64 \
		-cc $(CLANG) -strip $(STRIP) -type question -cflags '-O2 -g -Wall -Werror -mcpu=v3' probes bpf/probes.c
	bpf2go -go-package flight -output-dir internal/replay/flight -output-stem programs -target amd64,arm64 \
		-cc $(CLANG) -strip $(STRIP) -no-global-types -cflags '-O2 -g -Wall -Werror -mcpu=v3' programs bpf/flight/flight.c
	bpf2go -go-package liveprobe -output-dir internal/kernel/liveprobe -output-stem programs -target amd64,arm64 \
		-cc $(CLANG) -strip $(STRIP) -cflags '-O2 -g -Wall -Werror -mcpu=v3' programs bpf/live/live.c
	go generate $(PACKAGES)
	set -e; for flavour in . distro/core; do \
		builder --config $$flavour/builder-config.yaml --skip-compilation --skip-get-modules; \
		gofmt _build/components.go >$$flavour/components.go; \
		rm -r _build; \
	done

# Tidying also follows the tests of dependencies. A proxy may lack their modules, which no build needs,
# so go.sum is checked for what the builds need and may gain other lines.
check-generated: generate
	go list -deps -test -tags full,guest ./... >/dev/null
	go mod tidy -e
	@test -z "$$(git status --porcelain -- . ':!go.sum')" || { git status --short; echo 'Run `make generate`, and commit the result.'; exit 1; }

include $(wildcard */*.mk */*/*.mk internal/*/*/*.mk)

clean:
	rm -rf bin _build $(TOOLS)
