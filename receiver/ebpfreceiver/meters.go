package ebpfreceiver

// Metrics configures what a metrics pipeline gets.
type Metrics struct {
	_ struct{}
}

func defaultMetrics() Metrics { return Metrics{} }

func (r *ebpfReceiver) startMeters() rider { return nil }
