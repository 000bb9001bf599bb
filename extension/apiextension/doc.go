//go:generate mdatagen metadata.yaml

// Package apiextension serves the store and the probes as gRPC, gRPC-Web and Connect.
package apiextension
