package fault

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Disk is a loop device over an unlinked file. The kernel frees the device when its last user closes it or dies.
type Disk struct {
	Path   string
	Number uint64
	device *os.File
}

// NewDisk returns an empty disk.
func NewDisk(bytes int64) (*Disk, error) {
	backing, err := os.CreateTemp("", "underspan-disk-")
	if err != nil {
		return nil, err
	}
	defer backing.Close()
	if err := errors.Join(os.Remove(backing.Name()), backing.Truncate(bytes)); err != nil {
		return nil, err
	}
	return attachFree(backing)
}

func attachFree(backing *os.File) (*Disk, error) {
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	for {
		n, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, fmt.Errorf("finding a free loop device: %w", err)
		}
		// Another process may take the free device first.
		if d, err := attach(fmt.Sprint("/dev/loop", n), backing); !errors.Is(err, unix.EBUSY) {
			return d, err
		}
	}
}

func attach(path string, backing *os.File) (*Disk, error) {
	device, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	config := unix.LoopConfig{Fd: uint32(backing.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	if err := errors.Join(unix.IoctlLoopConfigure(int(device.Fd()), &config), unix.Fstat(int(device.Fd()), &stat)); err != nil {
		return nil, errors.Join(fmt.Errorf("setting up %s: %w", path, err), device.Close())
	}
	return &Disk{path, stat.Rdev, device}, nil
}

// Close releases the device.
func (d *Disk) Close() error { return d.device.Close() }
