// Package privilege gives up the process's capabilities.
package privilege

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// names are in the order of linux/capability.h.
var names = strings.Fields(`CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
	NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT
	SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP
	MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`)

// Set has a bit for each capability.
type Set uint64

// Parse takes names in any case, with or without CAP_.
func Parse(list []string) (s Set, err error) {
	for _, name := range list {
		bit := slices.Index(names, strings.TrimPrefix(strings.ToUpper(name), "CAP_"))
		if bit < 0 {
			return 0, fmt.Errorf("%q is no capability, as BPF and SYS_PTRACE are", name)
		}
		s |= 1 << bit
	}
	return s, nil
}

// MayAttach reports whether the capabilities are enough to load and attach probes.
func (s Set) MayAttach() bool {
	const both = 1<<unix.CAP_BPF | 1<<unix.CAP_PERFMON
	return s&both == both || s&(1<<unix.CAP_SYS_ADMIN) != 0
}

// Names lists the capabilities, without CAP_.
func (s Set) Names() (list []string) {
	for bit, name := range names {
		if s&(1<<bit) != 0 {
			list = append(list, name)
		}
	}
	return list
}

// Keep gives up every other capability, in all threads and for good: nothing that the
// process runs can gain one, even as root. It returns the capabilities in keep that the
// process does not have.
func Keep(keep Set) (lacking Set, err error) {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return 0, os.NewSyscallError("capget", err)
	}
	lacking = keep
	for i := range sets {
		s, word := &sets[i], uint32(keep>>(32*i))
		s.Effective, s.Permitted, s.Inheritable = s.Effective&word, s.Permitted&word, s.Inheritable&word
		lacking &^= Set(s.Effective) << (32 * i)
	}
	// no_new_privs and the capabilities belong to a thread, and not to its process.
	_, _, errno := syscall.AllThreadsSyscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0)
	if errno == 0 {
		_, _, errno = syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets[0])), 0)
	}
	switch errno {
	case 0:
		return lacking, nil
	case unix.ENOTSUP:
		return 0, errors.New("a build with cgo cannot change all of its threads: build with CGO_ENABLED=0")
	default:
		return 0, fmt.Errorf("giving up capabilities: %w", errno)
	}
}
