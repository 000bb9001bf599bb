//go:generate mdatagen metadata.yaml

// Package causalprocessor explains spans. It keeps the timeline that the ebpf
// receiver sends, joins each span to it, and adds where the span's time went and
// why. The timeline itself is never forwarded.
package causalprocessor
