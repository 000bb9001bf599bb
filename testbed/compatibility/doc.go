// Package compatibility checks that the configurations of earlier releases still load, and that the tests which
// the docs name exist.
package compatibility
