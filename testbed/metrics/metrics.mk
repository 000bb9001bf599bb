.PHONY: lint-metrics bench-metrics

lint: lint-metrics
lint-metrics: needs-lint
	$(CLANG_FORMAT) --dry-run --Werror testbed/metrics/testdata/*.c

bench: bench-metrics
bench-metrics:
	go test -p 1 -run '^$$' -bench . -cpu 1 -benchmem ./internal/kernel/metrics ./internal/kernel/probe
