// Package dropin tests what a user of otelcol-contrib meets: configs that load or are refused with
// a remedy, --explain, privileges, and the limits of tracing back ends. The comparison with a stock
// collector, which has to be built first, is in testbed/flavours.
package dropin
