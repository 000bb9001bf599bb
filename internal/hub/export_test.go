package hub

// ForgetHandover drops what the collectors of earlier tests have left.
func ForgetHandover() { handover.Store(nil) }
