// Package prometheus has a real Prometheus scrape the stock exporter, and run the rules of distro/alerts.
package prometheus
