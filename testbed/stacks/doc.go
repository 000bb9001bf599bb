// Package stacks measures the accuracy of verdicts on real frameworks, with their own pools and clients, a real
// PostgreSQL and real proxies.
//
// [Run] puts each [Stack] through each [Incident] beside a collector, and [Grade] compares the verdicts with what the
// requests themselves measured. A run can be saved as a [Take], and explained again with no root and no live process.
package stacks
