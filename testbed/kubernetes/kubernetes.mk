.PHONY: kubernetes-tools lint-distro bench-pods

tools: kubernetes-tools $(TOOLS)/nfpm.stamp
lint: lint-distro
bench: bench-pods

kubernetes-tools:
	testbed/kubernetes/fetch $(TOOLS)/kubernetes
	$(BUILD) -o bin/ ./testbed/packages/tenant

lint-distro: kubernetes-tools
	$(TOOLS)/kubernetes/bin/actionlint .github/workflows/*.yml
	$(TOOLS)/kubernetes/bin/helm lint --strict distro/helm/underspan

bench-pods:
	go test -run '^$$' -bench . -benchmem ./internal/host/kube
