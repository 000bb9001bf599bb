// Package machine boots guests under QEMU's emulation. A guest has no disk and no network card.
package machine

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Machine is one guest.
type Machine struct {
	// Kernel is the file to boot, and Arch its GOARCH.
	Kernel, Arch string
	Image        Image
	CPUs         int
	// Counted makes the guest's clocks count its instructions and skip its idle time, so that
	// a busy host changes no duration there. QEMU can do that fairly for one CPU only.
	Counted bool
	// Env and Args are for /init, and have no spaces.
	Env, Args []string
}

// Run returns when the guest has turned itself off. A warning of its kernel's does that too.
func (m Machine) Run(ctx context.Context, console io.Writer) error {
	dir, err := os.MkdirTemp("", "underspan-guest-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	image := filepath.Join(dir, "initramfs")
	if err := m.Image.write(image); err != nil {
		return err
	}
	qemu, terminal := []string{"qemu-system-x86_64"}, "ttyS0"
	if m.Arch == "arm64" {
		qemu, terminal = []string{"qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a57"}, "ttyAMA0"
	}
	if m.Counted {
		qemu = append(qemu, "-icount", "shift=1,sleep=off")
	}
	line := fmt.Sprintf("console=%s quiet panic=-1 panic_on_warn=1 no_timer_check nosoftlockup rcupdate.rcu_cpu_stall_suppress=1 mitigations=off cryptomgr.notests %s -- %s",
		terminal, strings.Join(m.Env, " "), strings.Join(m.Args, " "))
	// With a thread for each CPU, QEMU can miss the kernel's patching of its own code.
	qemu = append(qemu, "-accel", "tcg,thread=single", "-smp", fmt.Sprint(m.CPUs), "-m", "1280", "-nodefaults", "-nic", "none",
		"-display", "none", "-serial", "stdio", "-no-reboot", "-kernel", m.Kernel, "-initrd", image, "-append", line)
	cmd := exec.CommandContext(ctx, qemu[0], qemu[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = console, console, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}
