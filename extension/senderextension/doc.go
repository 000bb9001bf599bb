//go:generate mdatagen metadata.yaml

// Package senderextension is an HTTP middleware that tells the causal processor
// which connection each OTLP request came on. The pipeline converter adds it
// wherever that processor is used.
//
// Every distribution with the converter has this extension, so it also does what the
// converter needs done before exporters start: it makes the files of recordings private.
package senderextension
