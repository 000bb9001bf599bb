.PHONY: kubernetes-tools lint-distro bench-pods

tools: kubernetes-tools $(TOOLS)/nfpm.stamp
lint: lint-distro
bench: bench-pods

$(TOOLS)/kubernetes.stamp: $(wildcard tools/kubernetes/*/*.go)

kubernetes-tools: $(TOOLS)/kubernetes.stamp
	$(BUILD) -o bin/ ./testbed/packages/tenant

lint-distro: $(TOOLS)/kubernetes.stamp $(TOOLS)/actionlint.stamp
	actionlint .github/workflows/*.yml
	helm lint --strict distro/helm/underspan

bench-pods:
	go test -run '^$$' -bench . -benchmem ./internal/host/kube
