// Package guest tests, inside QEMU, the kernels that we support, and what must not be tried on
// a shared machine: watching the whole node, stepping its clock, and running it out of memory.
// `make test-kernels` runs it, and writes the table of docs/kernels.md.
package guest
