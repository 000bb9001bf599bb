KERNELS := 5.10 6.1 6.12

.PHONY: test-kernels test-loading

test-loading: needs-guests
	testbed/guest/fetch $(TOOLS)/kernels $(KERNELS:=-amd64)
	go test -count 1 -timeout 20m -tags guest -run TestLoading ./testbed/guest

test-kernels: needs-guests needs-arm-guests services $(TOOLS)/gotestsum.stamp
	testbed/guest/fetch $(TOOLS)/kernels $(KERNELS:=-amd64) $(KERNELS:=-arm64)
	GOTESTSUM_FORMAT=standard-verbose $(call timed,./testbed/guest,-timeout 3h -tags guest -run TestMatrix)
