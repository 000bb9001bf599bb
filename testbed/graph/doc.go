// Package graph tests the neo4j exporter and the shipped Cypher against a real server.
package graph
