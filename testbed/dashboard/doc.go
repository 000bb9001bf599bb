// Package dashboard starts the programs that the tests and the benchmark in web/browser need, and runs those
// scripts.
package dashboard
