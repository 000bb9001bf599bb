package fault

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// SlowDisk is a loop device that serves one request at a time, at a fixed rate.
// A cgroup's throttle holds back only its members, and before their requests reach
// the device. Here everybody shares one queue, the kernel's flusher and journal
// too, so that one process's writes can be in another's way.
type SlowDisk struct {
	*Disk
	slowFile *slowFile
	// former holds the original value of each sysfs file that was changed, since these settings outlive our use of the
	// device.
	former map[string][]byte
}

// NewSlowDisk returns an empty disk, which lives in this process's memory. Like
// one that checksums its blocks, it lets nobody change a page that it is writing.
//
// Leave its I/O to other processes, mounting included: a process that is killed
// while it waits for its own disk can never exit.
func NewSlowDisk(bytes, bytesPerSecond int) (*SlowDisk, error) {
	m, backing, err := newSlowFile(bytes, bytesPerSecond)
	if err != nil {
		return nil, err
	}
	disk, err := attachFree(backing)
	err = errors.Join(err, backing.Close())
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	d := &SlowDisk{Disk: disk, slowFile: m, former: map[string][]byte{}}
	// Writeback throttling would keep a flood out of the queue, by an amount that varies.
	if err := errors.Join(d.tune("stable_writes", "1"), d.tune("wbt_lat_usec", "0")); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// tune changes a setting of the device's queue. It ignores a setting that this kernel does not have.
func (d *SlowDisk) tune(setting, value string) error {
	file := fmt.Sprintf("/sys/dev/block/%d:%d/queue/%s", unix.Major(d.Number), unix.Minor(d.Number), setting)
	former, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.EINVAL) {
		return nil
	} else if err != nil {
		return err
	}
	d.former[file] = former
	return write(file, value)
}

// Close frees the disk. Unmount it first.
func (d *SlowDisk) Close() (err error) {
	for file, value := range d.former {
		err = errors.Join(err, write(file, string(value)))
	}
	return errors.Join(err, d.Disk.Close(), d.slowFile.Close())
}
