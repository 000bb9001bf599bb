package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/testbed/internal/fault"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// stage is what the service runs on.
type stage struct {
	dir    string
	disk   *fault.Disk
	io     *fault.Cgroup // the service and the backup are in it from the start
	ledger string

	service     *harness.Process
	pid, backup int
}

func newStage() (s *stage, err error) {
	s = &stage{}
	s.disk, err = fault.NewDisk(8 << 20)
	if err != nil {
		return nil, err
	}
	s.io, err = s.disk.Throttle(0)
	if err != nil {
		return nil, errors.Join(err, s.disk.Close())
	}
	s.dir, err = os.MkdirTemp("", "payments-")
	if err == nil {
		err = s.writeIndex()
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	// The ledger is the raw device, so that no mkfs is needed. It gets a name of
	// its own where the file system allows device files.
	s.ledger = filepath.Join(s.dir, "ledger.db")
	_ = unix.Mknod(s.ledger, unix.S_IFBLK|0o600, int(s.disk.Number))
	// Pages that we read would be ours, and escape the service's cgroup.
	if file, err := os.Open(s.ledger); err != nil || file.Close() != nil {
		s.ledger = s.disk.Path
	}
	return s, nil
}

// admit waits for the service and its backup, and puts both in reach of the throttle.
func (s *stage) admit(service *harness.Process) error {
	s.service = service
	for announcement, pid := range map[string]*int{"payments is process ": &s.pid, "backup is process ": &s.backup} {
		if err := service.AwaitOutput(announcement); err != nil {
			return err
		}
		_, rest, _ := strings.Cut(service.Output(), announcement)
		if _, err := fmt.Sscan(rest, pid); err != nil {
			return err
		}
		if err := s.io.Add(*pid); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) slowDisk() (undo func() error, err error) {
	return func() error { return s.io.Limit(s.disk, 0) }, s.io.Limit(s.disk, 1<<20)
}

// startBackup returns once the backup has the database's lock.
func (s *stage) startBackup() error {
	begun := func() int { return strings.Count(s.service.Output(), "backup is syncing") }
	before := begun()
	if err := unix.Kill(s.backup, unix.SIGUSR1); err != nil {
		return err
	}
	return s.service.Await(func() bool { return begun() > before })
}

func (s *stage) writeIndex() error { return os.WriteFile(filepath.Join(s.dir, "index"), nil, 0o644) }

func (s *stage) confine(group *fault.Cgroup, err error) (func() error, error) {
	if err != nil {
		return nil, err
	}
	if err := group.Add(s.pid); err != nil {
		return nil, errors.Join(err, group.Close())
	}
	return group.Close, nil
}

func (s *stage) close() error { return errors.Join(os.RemoveAll(s.dir), s.io.Close(), s.disk.Close()) }
