.PHONY: stacks-parties stacks-services bench-stacks lint-stacks

STACKS_RUNTIMES := $(notdir $(wildcard testbed/stacks/services/*))

# The parties have a folder of their own, since a verdict names each by its file's name.
stacks-parties:
	$(BUILD) -o bin/parties/ ./testbed/stacks/parties/...

# stacks-install-RUNTIME installs one runtime's services.
stacks-install-%: needs-venv
	@testbed/stacks/services/$*/install $(TOOLS)

stacks-services: needs-testbed stacks-parties $(addprefix stacks-install-,$(STACKS_RUNTIMES))

# The live test runs a few incidents on three of the stacks.
tools: stacks-parties $(if $(ROOT),$(addprefix stacks-install-,go node python))

lint: lint-stacks
lint-stacks: $(TOOLS)/lint.stamp $(addprefix stacks-install-,$(STACKS_RUNTIMES))
	set -e; for lint in testbed/stacks/services/*/lint; do $$lint $(TOOLS); done

# STACKS_FLAGS go to the command: make bench-stacks STACKS_FLAGS='-held-out -markdown'
bench-stacks: build-core stacks-services
	$(BUILD) -o bin/ ./testbed/stacks/cmd/stacks
	bin/stacks $(STACKS_FLAGS)
