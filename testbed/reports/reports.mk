.PHONY: report-tools report-lint bench-reports
tools: report-tools
lint: report-lint
bench: bench-reports

# Node looks for node_modules beside a script, so the tests run these copies.
report-tools:
	mkdir -p $(TOOLS)/reports
	cp testbed/reports/node/*.js testbed/reports/node/*.json $(TOOLS)/reports/
	cd $(TOOLS)/reports && { cmp -s package-lock.json installed.json || \
		{ npm ci --ignore-scripts --no-audit --no-fund && cp package-lock.json installed.json; }; }

report-lint: needs-venv
	testbed/services/fetch $(TOOLS)
	$(TOOLS)/python/bin/mypy --strict --cache-dir $(TOOLS)/mypy testbed/reports

bench-reports:
	go test -run '^$$' -bench . -benchmem ./internal/present/compare ./internal/present/report ./internal/storage/source
