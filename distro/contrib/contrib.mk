MANIFEST ?= builder-config.yaml
CUSTOM ?= bin/underspan-custom

.PHONY: custom
custom: $(TOOLS)/generate.stamp
	distro/contrib/build $(MANIFEST) $(CUSTOM)
