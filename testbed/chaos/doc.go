// Package chaos mistreats a collector while a traced program sends it spans, and counts them
// at both ends. docs/reliability.md has the figures.
package chaos
