//go:generate mdatagen metadata.yaml

// Package replayextension lets the clients of the API replay stored recordings.
package replayextension
