.PHONY: generate-profiles tools-profiles lint-profiles bench-profiles

generate: generate-profiles
generate-profiles: $(TOOLS)/generate.stamp
	bpf2go -go-package sampler -output-dir internal/sampler -output-stem programs -target amd64,arm64 \
		-cc $(CLANG) -strip $(STRIP) -no-global-types -type sample -type ending -type tally -type odds \
		-cflags '-O2 -g -Wall -Werror -mcpu=v3' programs bpf/profile/profile.c
