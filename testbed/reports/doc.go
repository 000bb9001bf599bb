// Package reports tests report, diff and the Perfetto export on spans from the real
// pipeline, and the files for Grafana, Tempo and Jaeger.
package reports
