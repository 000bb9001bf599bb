# The dashboard. Its built files are committed, so only these targets need Node.
.PHONY: web-sources generate-dashboard lint-dashboard test-dashboard bench-dashboard

web/node_modules/.package-lock.json: web/package-lock.json
	npm --prefix web ci --include=dev --no-audit --no-fund

web-sources: web/node_modules/.package-lock.json
	rm -rf web/src/gen && mkdir web/src/gen
	protoc -I api --plugin=web/node_modules/.bin/protoc-gen-es --es_out=web/src/gen --es_opt=target=ts api/underspan/v1/*.proto

generate: generate-dashboard
generate-dashboard: web-sources
	npm --prefix web run --silent build

lint: lint-dashboard
lint-dashboard: web-sources
	npm --prefix web run --silent lint

# The tests in a browser are Go's, in testbed/dashboard.
tools: web/node_modules/.package-lock.json
test: test-dashboard
test-dashboard: web-sources
	npm --prefix web run --silent test

bench: bench-dashboard
bench-dashboard: build-core web/node_modules/.package-lock.json
	testbed/servers/fetch $(TOOLS) clickhouse
	go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./testbed/dashboard
