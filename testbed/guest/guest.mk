KERNELS := 5.10 6.1 6.12

.PHONY: test-kernels test-loading

test-loading: $(TOOLS)/gotestsum.stamp
	testbed/guest/fetch $(TOOLS)/kernels $(KERNELS:=-amd64)
	$(call testbed,./testbed/guest) -timeout 20m -tags guest -run TestLoading

test-kernels: services
	testbed/guest/fetch $(TOOLS)/kernels $(KERNELS:=-amd64) $(KERNELS:=-arm64)
	go test -count 1 -timeout 3h -tags guest -v -run TestMatrix ./testbed/guest
