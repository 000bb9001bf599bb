//go:generate mdatagen metadata.yaml

// Package ebpfreceiver records what the kernel does to chosen processes, and
// sends it down a traces pipeline as a timeline for the causal processor.
package ebpfreceiver
