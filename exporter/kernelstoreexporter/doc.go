//go:generate mdatagen metadata.yaml

// Package kernelstoreexporter writes explained spans, causal edges and kernel events to a store extension.
package kernelstoreexporter
