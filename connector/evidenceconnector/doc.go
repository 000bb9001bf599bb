//go:generate mdatagen metadata.yaml

// Package evidenceconnector turns the kernel events along each explained span's
// path into log records, and its stacks into profiles, for pipelines of their own.
package evidenceconnector
