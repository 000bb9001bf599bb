.PHONY: kubernetes-tools lint-distro bench-pods

tools: kubernetes-tools $(TOOLS)/nfpm.stamp
lint: lint-distro
bench: bench-pods

# Helm checks the chart against the API server's version, which is set when that is linked.
$(TOOLS)/kubernetes.stamp: TOOL_LDFLAGS = -X k8s.io/component-base/version.gitVersion=$(word 2,$(shell go -C tools/kubernetes list -m k8s.io/kubernetes))
$(TOOLS)/kubernetes.stamp: $(wildcard tools/kubernetes/*/*.go)

kubernetes-tools: $(TOOLS)/kubernetes.stamp
	$(BUILD) -o bin/ ./testbed/packages/tenant

lint-distro: $(TOOLS)/kubernetes.stamp $(TOOLS)/actionlint.stamp
	actionlint .github/workflows/*.yml
	helm lint --strict distro/helm/underspan

bench-pods:
	go test -run '^$$' -bench . -benchmem ./internal/host/kube
