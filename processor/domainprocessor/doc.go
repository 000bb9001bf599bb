//go:generate mdatagen metadata.yaml

// Package domainprocessor gives spans their business context. Rules turn spans
// into events with deadlines and windows, and a miss is attributed to the root
// cause that the causal processor found.
package domainprocessor
