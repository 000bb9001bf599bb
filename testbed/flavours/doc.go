// Package flavours tests collectors as they are built: by `make build`, by `make custom`, and by the
// collector builder, with and without our components. That is slow, so it runs under `make test-full` alone.
package flavours
