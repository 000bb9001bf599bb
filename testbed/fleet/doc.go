// Package fleet tests the stores, Kafka and the API as users run them: the built
// collector, with real servers.
package fleet
