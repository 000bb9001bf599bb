// Package kubernetes tests the chart and the watch of pods against a real API server. The test
// plays the kubelet: it runs under runc the pods that the server has admitted.
package kubernetes
