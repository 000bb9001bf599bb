//go:generate mdatagen metadata.yaml

// Package storeextension holds the store of evidence, embedded or in ClickHouse.
package storeextension
