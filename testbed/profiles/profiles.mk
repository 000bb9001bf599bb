.PHONY: generate-profiles tools-profiles lint-profiles bench-profiles test-dotnet

generate: generate-profiles
generate-profiles: needs-generate $(TOOLS)/generate.stamp
	bpf2go -go-package sampler -output-dir internal/kernel/sampler -output-stem programs -target amd64,arm64 \
		-cc $(CLANG) -strip $(STRIP) -no-global-types -type sample -type ending -type tally -type odds \
		-cflags '-O2 -g -Wall -Werror -mcpu=v3' programs bpf/profile/profile.c

tools: tools-profiles
tools-profiles:
	$(BUILD) -o bin/ ./testbed/profiles/known
	go tool -n pprof >/dev/null # Go builds it at its first use, which must not be beside a test that is timed
	javac --release 17 -Xlint:all -Werror -d $(TOOLS)/profiles testbed/profiles/testdata/Known.java

lint: lint-profiles
lint-profiles: needs-lint needs-venv
	testbed/services/fetch $(TOOLS)
	$(CLANG_FORMAT) --dry-run --Werror testbed/profiles/testdata/*.c
	$(TOOLS)/python/bin/mypy --strict --cache-dir $(TOOLS)/mypy testbed/profiles/testdata
	mkdir -p $(TOOLS)/node/profiles
	cp testbed/profiles/testdata/*.js internal/model/profile/*.js $(TOOLS)/node/profiles/
	cd $(TOOLS)/node && npx eslint profiles

bench: bench-profiles
bench-profiles:
	go test -run '^$$' -bench . -cpu 1 -benchmem ./internal/kernel/sampler ./internal/model/profile

test-dotnet: build-core
	testbed/profiles/fetch-dotnet $(TOOLS)/dotnet
	go test -count 1 -run Runtimes/dotnet ./testbed/profiles -dotnet $(TOOLS)/dotnet
