package ebpfreceiver

// Profiles configures the sampling of stacks.
type Profiles struct {
	_ struct{}
}

func defaultProfiles() Profiles { return Profiles{} }

func (r *ebpfReceiver) startProfiler() rider { return nil }
