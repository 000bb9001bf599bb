package main

import (
	"os"
	"path/filepath"
	"time"

	"github.com/underspan/underspan/testbed/internal/fault"
)

// act is one fault, with the verdict that it must get.
type act struct {
	title  string
	inject func(*stage) (undo func() error, err error)
	// cue, if there is one, runs before each payment.
	cue func(*stage) error
	// instant payments are settled at once, and the act shows the settlement's ledger write.
	instant bool

	cause string
	// chain and culprit are checked where they are given.
	chain   []string
	culprit string
}

var acts = []act{
	{title: "A healthy service", inject: func(*stage) (func() error, error) {
		return func() error { return nil }, nil
	}},
	{title: "A lost index sets off a stat() storm", cause: "cpu.syscall", inject: func(s *stage) (func() error, error) {
		return s.writeIndex, os.Remove(filepath.Join(s.dir, "index"))
	}},
	{title: "The ledger's disk slows down", cause: "disk.sync", inject: (*stage).slowDisk},
	{title: "A noisy neighbour takes the CPU", cause: "cpu.contention", inject: func(s *stage) (func() error, error) {
		neighbours, err := fault.Crowd(s.pid, 4, "batch-export")
		return neighbours.Close, err
	}},
	{title: "A CPU quota of 10 ms in 100", cause: "cpu.throttled", inject: func(s *stage) (func() error, error) {
		return s.confine(fault.Quota(10*time.Millisecond, 100*time.Millisecond))
	}},
	{
		title: "A backup holds up a settlement, three hops away", inject: (*stage).slowDisk, cue: (*stage).startBackup, instant: true,
		cause: "disk.sync", chain: []string{"net.peer", "lock.file", "disk.sync"}, culprit: "backup",
	},
}
