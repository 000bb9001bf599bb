package probe

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

const cgroupInterval = 500 * time.Millisecond

// cgroups adopts the members of some cgroups as they appear. Reading cgroup.procs
// works alike on v1, v2 and hybrid layouts, and for a group that is made later.
type cgroups struct{ quit, done chan struct{} }

func watchCgroups(dirs []string, adopt func([]uint32) error, warn func(error)) *cgroups {
	c := &cgroups{make(chan struct{}), make(chan struct{})}
	known := map[uint32]bool{}
	scan := func() {
		members := membersOf(dirs)
		var fresh []uint32
		for pid := range maps.Keys(members) {
			if !known[pid] {
				fresh = append(fresh, pid)
			}
		}
		known = members
		if len(fresh) > 0 {
			if err := adopt(fresh); err != nil {
				warn(fmt.Errorf("watching the new members of a cgroup: %w", err))
			}
		}
	}
	scan()
	go func() {
		defer close(c.done)
		tick := time.NewTicker(cgroupInterval)
		defer tick.Stop()
		for {
			select {
			case <-c.quit:
				return
			case <-tick.C:
				scan()
			}
		}
	}()
	return c
}

func (c *cgroups) stop() {
	if c != nil {
		close(c.quit)
		<-c.done
	}
}

// membersOf returns the pids in some cgroups and their descendants. It skips what it cannot read,
// since cgroups come and go.
func membersOf(dirs []string) map[uint32]bool {
	members := map[uint32]bool{}
	for _, dir := range dirs {
		// The slash makes the walk follow a link such as cpu -> cpu,cpuacct.
		_ = filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				list, _ := os.ReadFile(filepath.Join(path, "cgroup.procs"))
				for field := range bytes.FieldsSeq(list) {
					if pid, _ := strconv.ParseUint(string(field), 10, 32); pid != 0 && int(pid) != os.Getpid() {
						members[uint32(pid)] = true
					}
				}
			}
			return nil
		})
	}
	return members
}
