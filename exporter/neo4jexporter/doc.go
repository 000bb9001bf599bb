//go:generate mdatagen metadata.yaml

// Package neo4jexporter writes explained spans, their causal graphs and kernel
// events to Neo4j.
package neo4jexporter
