# The second build of each object that has one, as PACKAGE:SOURCE.
SECOND_BUILDS := probe:bpf/probes.c flight:bpf/flight/flight.c sampler:bpf/profile/profile.c

.PHONY: generate-fallback
generate: generate-fallback
generate-fallback: needs-generate
	set -e; for build in $(SECOND_BUILDS); do for arch in x86 arm64; do \
		object=internal/kernel/fallback/$${build%:*}_$$arch.o; \
		$(CLANG) -O2 -g -Wall -Werror -target bpfel -mcpu=v3 -fno-ident -fdebug-compilation-dir=. \
			-DFALLBACK -D__TARGET_ARCH_$$arch -c $${build#*:} -o $$object; \
		$(STRIP) -g $$object; \
	done; done
