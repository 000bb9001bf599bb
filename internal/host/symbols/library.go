// Package symbols turns the stacks of running processes into the names of functions.
//
// A stack is walked as soon as it is taken, while its process is likely to be there, and named
// only when somebody wants it. Files are shared among processes, and everything that is read
// from them can be dropped and read again. Nothing here is safe for concurrent use.
package symbols

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/addrspace"
)

const (
	maxModules, maxProcesses = 1024, 1024
	// keepUnused is how long unused files stay open: longer than a stack waits to be named,
	// but not for good, since an open file keeps its file system mounted.
	keepUnused = 150 * time.Second
)

// Library holds the processes that have been met, and their files.
type Library struct {
	limit      int
	warn, hint func(error)

	processes map[Image]*Process
	// retired are closed processes whose perf maps may still be needed.
	retired []*Process
	modules map[identity]*module
	kernel  kernel
	hinted  map[string]bool
	// now moves only at Tidy, so it also identifies the round. swept is when Tidy last
	// looked for what to close.
	now, swept time.Time
}

type identity struct {
	device, inode uint64
	size, changed int64
}

// New returns a Library whose tables take about limit bytes at most. warn hears of what
// cannot be read, and hint of a runtime that could name its code and does not.
func New(limit int, warn, hint func(error)) *Library {
	return &Library{
		limit: limit, warn: warn, hint: hint, now: time.Now(),
		processes: map[Image]*Process{}, modules: map[identity]*module{}, hinted: map[string]bool{},
	}
}

// Tidy begins a round, and closes the processes and files that have ended or lain unused.
func (l *Library) Tidy() {
	l.now = time.Now()
	if l.now.Sub(l.swept) < time.Second {
		return
	}
	l.swept = l.now
	maps.DeleteFunc(l.processes, func(_ Image, p *Process) bool {
		// A process's last samples come in the round after its exit.
		gone := p.ended || l.now.Sub(p.used) > keepUnused
		if gone {
			p.close()
		}
		p.ended = p.space != nil && p.space.Exited()
		return gone
	})
	l.retired = slices.DeleteFunc(l.retired, func(p *Process) bool { return p.jit.bytes == 0 || l.now.Sub(p.used) > keepUnused })
	maps.DeleteFunc(l.modules, func(_ identity, m *module) bool {
		if l.now.Sub(m.used) > keepUnused {
			m.close()
		}
		return m.file == nil
	})
	l.trim(nil)
}

// Close closes every file.
func (l *Library) Close() {
	for _, p := range l.processes {
		p.jit.lookedAt = l.now // so that close skips the perf map, which nobody will ask for
		p.close()
	}
	for _, m := range l.modules {
		m.close()
	}
}

// Bytes is about the memory that the tables hold.
func (l *Library) Bytes() (sum int) {
	for _, m := range l.modules {
		sum += m.bytes()
	}
	for _, p := range l.allProcesses() {
		sum += p.jit.bytes + p.java.bytes() + regionBytes*len(p.regions)
	}
	return sum
}

// isFarOverLimit reports whether so much was read in this round that a trim in the next round would be too late.
func (l *Library) isFarOverLimit() bool { return l.Bytes() > 2*l.limit }

func (l *Library) allProcesses() []*Process {
	return slices.AppendSeq(slices.Clone(l.retired), maps.Values(l.processes))
}

// trim drops tables, those that have lain unused longest first, until the rest are within the limit.
func (l *Library) trim(except *module) {
	over := l.Bytes() - l.limit
	if over <= 0 {
		return
	}
	for _, m := range slices.SortedFunc(maps.Values(l.modules), func(a, b *module) int { return a.used.Compare(b.used) }) {
		if over > 0 && m != except {
			over -= m.bytes()
			m.forget()
		}
	}
	for _, p := range slices.SortedFunc(slices.Values(l.allProcesses()), func(a, b *Process) int { return cmp.Compare(b.jit.bytes, a.jit.bytes) }) {
		if over > 0 {
			over -= p.jit.bytes + p.java.bytes()
			p.jit.forget()
			if p.java.hotspot != nil {
				p.java.known = map[uint64]javaCode{}
			}
		}
	}
}

// evict closes the entry that has lain unused longest, if there is no room for another.
func evict[K comparable, V interface{ close() }](all map[K]V, limit int, used func(V) time.Time) {
	if len(all) >= limit {
		oldest := slices.MinFunc(slices.Collect(maps.Keys(all)), func(a, b K) int { return used(all[a]).Compare(used(all[b])) })
		all[oldest].close()
		delete(all, oldest)
	}
}

// moduleOf takes over a file, which another process may have opened before.
func (l *Library) moduleOf(p *addrspace.Process, r addrspace.Region, file *os.File) *module {
	var info unix.Stat_t
	_ = unix.Fstat(int(file.Fd()), &info) // it did not fail when the file was opened
	id := identity{info.Dev, info.Ino, info.Size, info.Mtim.Nano()}
	if m := l.modules[id]; m != nil {
		_ = file.Close() // never read
		return m
	}
	evict(l.modules, maxModules, func(m *module) time.Time { return m.used })
	m := &module{library: l, path: r.Name, file: file, debug: p.OpenDebug(r, file), used: l.now}
	l.modules[id] = m
	return m
}
