// Package metrics checks each metric of the ebpf receiver against a truth that is measured
// another way in the same run: by the program itself, or by the kernel's own counters.
package metrics
