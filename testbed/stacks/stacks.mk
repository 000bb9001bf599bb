.PHONY: stacks-parties stacks-services bench-stacks

# The parties have a folder of their own, since a verdict names each by its file's name.
stacks-parties:
	$(BUILD) -o bin/parties/ ./testbed/stacks/parties/...

stacks-services: needs-venv needs-testbed stacks-parties
	@set -e; for install in testbed/stacks/services/*/install; do $$install $(TOOLS); done

# STACKS_FLAGS go to the command: make bench-stacks STACKS_FLAGS='-held-out -markdown'
bench-stacks: build-core stacks-services
	$(BUILD) -o bin/ ./testbed/stacks/cmd/stacks
	bin/stacks $(STACKS_FLAGS)
