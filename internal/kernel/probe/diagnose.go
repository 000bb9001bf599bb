package probe

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"
)

// Unavailable says why no probe can be loaded, and what to do about it.
type Unavailable struct {
	Cause, Fix string
	Err        error
}

func (u *Unavailable) Error() string { return u.Cause + "; " + u.Fix }
func (u *Unavailable) Unwrap() error { return u.Err }

// diagnose finds the likely cause of a failure to load. It runs only after the kernel has refused,
// so a wrong guess never keeps the probes from loading.
func diagnose(err error) *Unavailable {
	if said := (*Unavailable)(nil); errors.As(err, &said) {
		return said
	}
	if missing := MissingCapabilities(); len(missing) > 0 {
		return &Unavailable{
			"this process lacks " + strings.Join(missing, " and "),
			"run it as root, or grant CAP_BPF and CAP_PERFMON", err,
		}
	}
	if btfErr := CheckBTF(); btfErr != nil {
		return &Unavailable{
			"the kernel's BTF cannot be read from /sys/kernel/btf/vmlinux",
			"use a kernel built with CONFIG_DEBUG_INFO_BTF=y, and mount /sys in the container", btfErr,
		}
	}
	if LockedDown() {
		return &Unavailable{"the kernel is locked down for confidentiality", "boot with lockdown=integrity", err}
	}
	if limit := new(unix.Rlimit); errors.Is(err, os.ErrPermission) && rlimit.RemoveMemlock() != nil && unix.Getrlimit(unix.RLIMIT_MEMLOCK, limit) == nil && chargesMemlock() {
		return &Unavailable{
			fmt.Sprintf("this kernel charges maps to the limit on locked memory, which is %d KiB", limit.Cur>>10),
			"grant CAP_SYS_RESOURCE, or lift that limit", err,
		}
	}
	var rejected *ebpf.VerifierError
	if errors.Is(err, os.ErrPermission) && (!errors.As(err, &rejected) || len(rejected.Log) == 0) {
		return &Unavailable{
			"the kernel refused the bpf syscall",
			"grant CAP_BPF and CAP_PERFMON in the host's user namespace, and allow bpf in the seccomp profile", err,
		}
	}
	return &Unavailable{
		fmt.Sprintf("kernel %s did not take the scheduler probes (%v)", KernelRelease(), err),
		NeedsKernel, err,
	}
}

// NeedsKernel is the advice for a group that the kernel refused.
const NeedsKernel = "use Linux 5.10.137 or later, built with what docs/kernels.md lists"
