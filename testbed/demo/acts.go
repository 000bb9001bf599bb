package main

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/testbed/internal/fault"
)

// act is one fault, with the verdict that it must get.
type act struct {
	title  string
	cause  string
	inject func(*stage) (undo func() error, err error)
}

var acts = []act{
	{"A healthy service", "", func(*stage) (func() error, error) {
		return func() error { return nil }, nil
	}},
	{"A lost index sets off a stat() storm", "cpu.syscall", func(s *stage) (func() error, error) {
		return s.writeIndex, os.Remove(filepath.Join(s.dir, "index"))
	}},
	{"The ledger's disk slows down", "disk.sync", func(s *stage) (func() error, error) {
		return func() error { return s.io.Limit(s.disk, 0) }, s.io.Limit(s.disk, 1<<20)
	}},
	{"A noisy neighbour takes the CPU", "cpu.contention", func(s *stage) (func() error, error) {
		neighbours, err := fault.Crowd(s.pid, 4, "batch-export")
		return neighbours.Close, err
	}},
	{"A CPU quota of 10 ms in 100", "cpu.throttled", func(s *stage) (func() error, error) {
		return s.confine(fault.Quota(10*time.Millisecond, 100*time.Millisecond))
	}},
}

// stage is what the service runs on.
type stage struct {
	dir    string
	disk   *fault.Disk
	io     *fault.Cgroup // the service is in it from the start
	ledger string
	pid    int
}

func newStage() (s *stage, err error) {
	s = &stage{}
	if s.disk, err = fault.NewDisk(8 << 20); err != nil {
		return nil, err
	}
	if s.io, err = s.disk.Throttle(0); err != nil {
		return nil, errors.Join(err, s.disk.Close())
	}
	if s.dir, err = os.MkdirTemp("", "payments-"); err == nil {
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
