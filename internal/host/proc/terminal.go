package proc

import (
	"os"

	"golang.org/x/sys/unix"
)

// InForeground reports whether this process's group gets its terminal's signals, wherever its streams lead.
func InForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
