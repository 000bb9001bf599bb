# `make packages` leaves an archive, a deb and an rpm in DIST, and `make image-root` the files of
# the image in IMAGE_ROOT. Both build FLAVOUR (full or core) for ARCH, unless BINARY names a file to take.
FLAVOUR = full
ARCH = $(shell go env GOARCH)
FORMATS = tar deb rpm
DIST = bin/dist
IMAGE_ROOT = bin/image
BUILT = bin/linux_$(ARCH)/$(FLAVOUR)/underspan
BINARY = $(BUILT)
VERSION = $(shell sed -n 's/^  version: //p' builder-config.yaml)

main_full := .
main_core := ./distro/core
package_full := underspan
package_core := underspan-core

.PHONY: packages image-root packaged-binary version

packages: packaged-binary $(if $(filter deb rpm,$(FORMATS)),$(TOOLS)/nfpm.stamp)
	distro/packages/pack '$(BINARY)' $(package_$(FLAVOUR)) $(VERSION) $(ARCH) '$(DIST)' $(FORMATS)

# The links are the names by which otelcol-contrib's image is run.
image-root: packaged-binary
	install -D -m 755 '$(BINARY)' '$(IMAGE_ROOT)/usr/bin/underspan'
	install -D -m 644 distro/packages/image.yaml '$(IMAGE_ROOT)/etc/otelcol-contrib/config.yaml'
	install -D -m 644 LICENSE '$(IMAGE_ROOT)/usr/share/doc/underspan/LICENSE'
	install -D -m 644 bpf/LICENSE '$(IMAGE_ROOT)/usr/share/doc/underspan/LICENSE.bpf'
	install -d -m 1777 '$(IMAGE_ROOT)/tmp'
	install -d -m 775 '$(IMAGE_ROOT)/var/lib/underspan'
	ln -sf usr/bin/underspan '$(IMAGE_ROOT)/otelcol-contrib'
	ln -sf usr/bin/underspan '$(IMAGE_ROOT)/underspan'

packaged-binary:
	$(if $(main_$(FLAVOUR)),,$(error FLAVOUR must be full or core, not "$(FLAVOUR)"))
	$(if $(filter amd64 arm64,$(ARCH)),,$(error ARCH must be amd64 or arm64, not "$(ARCH)"))
	$(if $(filter $(BUILT),$(BINARY)),GOOS=linux GOARCH=$(ARCH) $(BUILD) -o $(BUILT) $(main_$(FLAVOUR)))

version:
	@echo $(VERSION)
