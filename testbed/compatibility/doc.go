// Package compatibility holds later releases to what earlier ones took, and the docs to the tests that they name.
package compatibility
