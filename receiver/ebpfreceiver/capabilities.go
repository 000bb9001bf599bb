package ebpfreceiver

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/host/privilege"
)

func (c *Config) capabilityErrors() []error {
	keep, err := privilege.Parse(c.KeepCapabilities)
	if err != nil {
		return []error{fmt.Errorf("'keep_capabilities': %w", err)}
	}
	if keep != 0 && !keep.MayAttach() {
		return []error{errors.New("'keep_capabilities' must have BPF and PERFMON, or SYS_ADMIN: the governor and a reload attach probes again")}
	}
	return nil
}

// dropCapabilities fails the start rather than run with more than was asked for.
func (r *ebpfReceiver) dropCapabilities() error {
	if len(r.config.KeepCapabilities) == 0 {
		return nil
	}
	keep, _ := privilege.Parse(r.config.KeepCapabilities) // Validate has checked the names
	lacking, err := privilege.Keep(keep)
	if err != nil {
		return fmt.Errorf("'keep_capabilities': %w", err)
	}
	if lacking != 0 {
		r.logger.Warn("'keep_capabilities' names some that the collector does not have; one that was given up comes back only with a restart",
			zap.Strings("lacking", lacking.Names()))
	}
	r.logger.Info("Gave up all other capabilities", zap.Strings("kept", (keep&^lacking).Names()))
	return nil
}
