# The dashboard. Its built files are committed, so only these targets need Node.
.PHONY: web-packages web-sources generate-dashboard lint-dashboard test-dashboard bench-dashboard

web-packages:
	@cmp -s web/package-lock.json web/node_modules/.installed || \
		{ npm --prefix web ci --include=dev --loglevel=error --no-audit --no-fund && cp web/package-lock.json web/node_modules/.installed; }

web-sources: needs-protoc web-packages
	go generate ./internal/model/cause
	rm -rf web/src/gen && mkdir web/src/gen
	protoc -I api --plugin=web/node_modules/.bin/protoc-gen-es --es_out=web/src/gen --es_opt=target=ts api/underspan/v1/*.proto

generate: generate-dashboard
generate-dashboard: web-sources
	npm --prefix web run --silent build

lint: lint-dashboard
lint-dashboard: web-sources
	npm --prefix web run --silent lint

# The tests in a browser are Go's, in testbed/dashboard.
tools: web-packages
test-dashboard: web-sources
	npm --prefix web run --silent test

bench: bench-dashboard
bench-dashboard: needs-browser needs-venv build-core web-packages
	testbed/servers/fetch $(TOOLS) clickhouse
	go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./testbed/dashboard
