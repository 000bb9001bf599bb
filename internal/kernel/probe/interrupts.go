package probe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/cilium/ebpf/features"
	"go.opentelemetry.io/ebpf-profiler/maccess"
)

// ReadSafety says whether a program may read a process's memory in an interrupt.
//
// From Linux 5.19, hardened usercopy takes a lock in copy_from_user_nofault, and deadlocks if an
// interrupt comes while that lock is held. Commit d319f344561d fixed it in 6.4, 6.3.10 and 6.1.36.
// Trying the read could hang the machine, so the fix is looked for in the kernel's code.
type ReadSafety struct {
	Safe bool
	// Reason says how that is known. Fix is the advice for a kernel that is not known to be safe.
	Reason, Fix string
}

// InterruptReads judges the running kernel, once.
var InterruptReads = sync.OnceValue(func() ReadSafety {
	code, _ := features.LinuxVersionCode() // if it is 0, the release alone counts
	return judgeReads(upstreamVersion(KernelRelease(), code), func() (bool, error) { return hasUsercopyFix("copy_from_user_nofault") })
})

// version is a kernel's major, minor and stable numbers. It is zero if they are not known.
type version [3]int

func (v version) String() string { return fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2]) }

func (v version) isBefore(other version) bool { return slices.Compare(v[:], other[:]) < 0 }

// upstreamVersion returns the stable release that a kernel was built from. Debian and Ubuntu put 0
// in the release's third number, but keep the true one in LINUX_VERSION_CODE.
func upstreamVersion(release string, code uint32) (v version) {
	if n, _ := fmt.Sscanf(release, "%d.%d.%d", &v[0], &v[1], &v[2]); n < 2 {
		return version{}
	}
	if int(code>>16) == v[0] && int(code>>8&0xff) == v[1] {
		v[2] = max(v[2], int(code&0xff))
	}
	return v
}

// judgeReads calls findFix only for a series that has had the bug. A compiler can hide the fix from
// findFix, so a stable release that has the fix is safe whatever findFix says.
func judgeReads(v version, findFix func() (bool, error)) ReadSafety {
	if v != (version{}) && (v.isBefore(version{5, 19}) || !v.isBefore(version{6, 4})) {
		return ReadSafety{Safe: true, Reason: "its version is safe for such reads"}
	}
	found, err := findFix()
	if found {
		return ReadSafety{Safe: true, Reason: "its code has the fix"}
	}
	code, fix := "the fix was not found in its code", "use Linux 6.1.36, 6.3.10 or 6.4, or a later release of their series"
	if err != nil {
		code = "its code cannot be read: " + err.Error()
	}
	if errors.Is(err, errHiddenAddresses) {
		fix += "; if this kernel has a backport of the fix, grant CAP_SYSLOG, with kernel.kptr_restrict under 2"
	}
	switch series := [2]int(v[:2]); {
	case series == [2]int{6, 1} && v[2] >= 36, series == [2]int{6, 3} && v[2] >= 10:
		return ReadSafety{Safe: true, Reason: fmt.Sprintf("upstream %s has the fix; %s", v, code)}
	case v == version{}:
		return ReadSafety{Reason: "its version is not known; " + code, Fix: fix}
	}
	return ReadSafety{Reason: fmt.Sprintf("upstream %s lacks the fix; %s", v, code), Fix: fix}
}

// hasUsercopyFix reports whether a function of the kernel checks its address as the fixed
// copy_from_user_nofault does.
func hasUsercopyFix(function string) (bool, error) {
	// On amd64 the fix calls nmi_uaccess_okay. On arm64 it only leaves out the untagging of the address,
	// so it shows only in a kernel with tagged addresses, which has set_tagged_addr_ctrl.
	needed := "nmi_uaccess_okay"
	if runtime.GOARCH == "arm64" {
		needed = "set_tagged_addr_ctrl"
	}
	found, err := findKernelFunctions(function, needed)
	if err != nil {
		return false, err
	}
	code, err := found[0].read()
	if err != nil {
		return false, err
	}
	if runtime.GOARCH == "arm64" && untagsAddress(code) {
		return false, nil
	}
	return maccess.CopyFromUserNoFaultIsPatched(code, found[0].start, found[1].start)
}

// untagsAddress reports whether arm64 code has either step of access_ok that the fix left out. maccess
// looks only for a tbnz, and so takes code without the fix for fixed where the compiler chose tbz.
func untagsAddress(code []byte) bool {
	const (
		testMask, testsKernelThread = 0xfef80000, 0x36a80000 // tbz or tbnz on bit 21, PF_KTHREAD
		extendMask, extendsBit55    = 0xfffffc00, 0x9340dc00 // sbfx Xd, Xn, #0, #56
	)
	for ; len(code) >= 4; code = code[4:] {
		if word := binary.LittleEndian.Uint32(code); word&testMask == testsKernelThread || word&extendMask == extendsBit55 {
			return true
		}
	}
	return false
}
