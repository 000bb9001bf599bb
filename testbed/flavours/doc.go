// Package flavours tests the full flavour, as `make build` and as the collector
// builder build it. That is slow, so it runs under `make test-full` alone.
package flavours
