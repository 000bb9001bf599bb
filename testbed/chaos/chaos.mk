.PHONY: test-chaos test-soak

test-chaos: needs-testbed build-core
	go test -count 1 -timeout 30m -v ./testbed/chaos -full

SOAK ?= 1h
test-soak: build-core
	go test -count 1 -timeout 0 -v -tags soak -run Soak ./testbed/chaos -soak $(SOAK)
