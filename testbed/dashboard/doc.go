// Package dashboard sets the scene for the tests and the benchmark in web/browser, and runs them.
package dashboard
