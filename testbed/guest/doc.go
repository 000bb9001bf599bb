// Package guest tests, inside QEMU, what must not be tried on a shared machine:
// watching the whole node, and running it out of memory. `make test-guest` runs it.
package guest
