.PHONY: test-storms

test-storms: services
	go test -count 1 -timeout 30m -v ./testbed/storm -full
