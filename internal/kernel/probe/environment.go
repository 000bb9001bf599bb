package probe

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/features"
	"golang.org/x/sys/unix"
)

// chargesMemlock reports whether the kernel is older than 5.11, and so charges maps to
// RLIMIT_MEMLOCK. It looks in BTF for a helper that came with 5.11. It cannot try the helper, since
// that very limit may stop the trial.
func chargesMemlock() bool {
	kernel, err := btf.LoadKernelSpec()
	var helpers *btf.Enum
	return err == nil && kernel.TypeByName("bpf_func_id", &helpers) == nil &&
		!slices.ContainsFunc(helpers.Values, func(v btf.EnumValue) bool { return v.Name == "BPF_FUNC_task_storage_get" })
}

// LockedDown reports whether the kernel is locked down for confidentiality, and so lets no program
// read its memory. A container seldom has the file that says so, so it also tries the helper that
// reads.
func LockedDown() bool {
	mode, _ := os.ReadFile("/sys/kernel/security/lockdown")
	// The ring buffer's helpers are newer than probe_read_kernel, and lockdown allows them. So a
	// kernel that has them and lacks it is locked down.
	reading := features.HaveProgramHelper(ebpf.RawTracepoint, asm.FnProbeReadKernel)
	return strings.Contains(string(mode), "[confidentiality]") ||
		(errors.Is(reading, ebpf.ErrNotSupported) || errors.Is(reading, unix.EINVAL)) &&
			features.HaveProgramHelper(ebpf.RawTracepoint, asm.FnRingbufQuery) == nil
}

// CheckBTF reports whether the kernel describes its own types.
func CheckBTF() error {
	_, err := btf.LoadKernelSpec()
	return err
}

// MissingCapabilities names the capabilities that the probes need and this process lacks.
func MissingCapabilities() []string {
	var missing []string
	if !HasCapability(unix.CAP_SYS_ADMIN) { // CAP_SYS_ADMIN implies both
		if !HasCapability(unix.CAP_BPF) {
			missing = append(missing, "CAP_BPF")
		}
		if !HasCapability(unix.CAP_PERFMON) {
			missing = append(missing, "CAP_PERFMON")
		}
	}
	return missing
}

// HasCapability reports whether a capability is in effect.
func HasCapability(capability int) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[capability/32].Effective&(1<<(capability%32)) != 0
}

// SeesWholeNode reports whether this process is in the host's PID namespace.
func SeesWholeNode() bool {
	const initialPIDNamespace = 0xEFFFFFFC // PROC_PID_INIT_INO
	namespace, _ := PIDNamespace()
	return namespace == initialPIDNamespace
}

// PIDNamespace returns the inode number of this process's PID namespace.
func PIDNamespace() (uint32, error) {
	var ns unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &ns); err != nil {
		return 0, fmt.Errorf("finding this PID namespace in /proc: %w", err)
	}
	return uint32(ns.Ino), nil
}

// KernelRelease is what uname -r prints.
func KernelRelease() string {
	var name unix.Utsname
	_ = unix.Uname(&name) // cannot fail with a valid pointer
	return unix.ByteSliceToString(name.Release[:])
}
