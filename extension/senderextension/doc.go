//go:generate mdatagen metadata.yaml

// Package senderextension is an HTTP middleware that tells the causal processor
// which connection each OTLP request came on. The pipeline converter adds it
// wherever that processor is used.
package senderextension
