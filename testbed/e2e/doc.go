// Package e2e tests the built collector as a user meets it: on the real kernel,
// with real SDKs and a real Jaeger.
package e2e
