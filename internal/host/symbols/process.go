package symbols

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/addrspace"
	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/model/record"
)

// Image is one program in one process: an exec begins another.
type Image struct {
	PID uint32
	// Started is when the process began, on the monotonic clock, and Stack where the program's first stack begins.
	Started, Stack uint64
}

// Process is what is known of an Image.
type Process struct {
	// About is replaced, and never changed, when more is learned.
	About *profile.Process
	Image

	library      *Library
	space        *addrspace.Process // nil if it cannot be read, or has been closed
	regions      []region
	runtime      *runtime
	jit          perfMap
	java         java
	ownPID, user uint32
	startedAt    time.Time
	// mapped is when the regions were read. regionsUnchanged is set if that found nothing new.
	used, mapped            time.Time
	regionsUnchanged, ended bool
	// compiles is set once a stack has had code that the process wrote.
	compiles bool
	// readsJava is set once its JVM's tables have been read.
	readsJava bool
	// placeholder is the frame shown in place of its user stacks if the process cannot be read.
	placeholder string
}

// Process returns the process of an image, and reads it from /proc if it is new. name is used
// if its executable's name cannot be read.
func (l *Library) Process(image Image, name string, isGo bool) *Process {
	p := l.processes[image]
	if p == nil {
		evict(l.processes, maxProcesses, func(p *Process) time.Time { return p.used })
		p = &Process{Image: image, library: l, About: &profile.Process{PID: image.PID, Name: shorten(name), Runtime: Native}}
		p.jit.process, l.processes[image] = p, p
		if err := p.open(); errors.Is(err, os.ErrPermission) {
			p.placeholder = "[no access]"
			l.warn(fmt.Errorf("pid %d has only kernel stacks: %w", p.PID, err))
		} else if err != nil {
			p.placeholder, p.ended = "[exited]", true
		}
	}
	p.used = l.now
	if isGo && p.About.Runtime == Native {
		p.setRuntime(Go)
	}
	return p
}

func (p *Process) setRuntime(name string) {
	about := *p.About
	about.Runtime, p.About = name, &about
}

func (p *Process) open() (err error) {
	if p.space, err = addrspace.Open(int(p.PID)); err != nil {
		return err
	}
	status, err := proc.Node{}.Status(record.TID(p.PID))
	if err == nil {
		p.ownPID = status.IDs[len(status.IDs)-1]
		err = p.readRegions()
	}
	if err != nil {
		p.close()
		return err
	}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // cannot fail for this clock
	p.startedAt = time.Now().Add(-time.Duration(now.Nano()-int64(p.Started)) - time.Second)
	if info, err := os.Stat(p.path("")); err == nil {
		p.user = info.Sys().(*syscall.Stat_t).Uid
	}
	if path, err := proc.Executable(int(p.PID)); err == nil {
		p.About.Name = shorten(filepath.Base(path))
	}
	p.About.Container = record.ContainerIn(p.read("cgroup"))
	p.About.Service = shorten(proc.Node{}.Service(record.PID(p.PID)))
	return nil
}

func (p *Process) path(name string) string { return fmt.Sprintf("/proc/%d/%s", p.PID, name) }

// read returns a file of the process's in /proc, or "" if it cannot be read.
func (p *Process) read(name string) string {
	file, err := os.Open(p.path(name))
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 256<<10))
	return string(text)
}

// isCurrent reports whether /proc still shows this program, and no later one with its pid.
func (p *Process) isCurrent() bool {
	return string(proc.StatField([]byte(p.read("stat")), proc.StatStartStack)) == strconv.FormatUint(p.Image.Stack, 10)
}

func (p *Process) readRegions() error {
	p.mapped, p.regionsUnchanged = p.library.now, true
	found, err := p.space.Regions()
	if err != nil {
		return err
	} else if len(found) == 0 || !p.isCurrent() {
		return errors.New("it has exited, or runs another program")
	}
	regions := make([]region, len(found))
	for i, r := range found {
		if old := p.regionAt(r.Start); old != nil && old.Region == r {
			regions[i] = *old
			continue
		}
		regions[i].Region, p.regionsUnchanged = r, false
		if !r.IsFile() {
			continue
		}
		regions[i].runtime = runtimeOf(r.Name)
		if regions[i].runtime != nil && p.runtime == nil {
			p.runtime = regions[i].runtime
			p.setRuntime(p.runtime.name)
		}
	}
	p.regions = regions
	return nil
}

func (p *Process) regionAt(address uint64) *region {
	i, _ := slices.BinarySearchFunc(p.regions, address, func(r region, address uint64) int {
		if r.End <= address {
			return -1
		}
		return 1
	})
	if i == len(p.regions) || p.regions[i].Start > address {
		return nil
	}
	return &p.regions[i]
}

// close reads the perf map a last time: it may be written at the exit.
func (p *Process) close() {
	if p.space == nil {
		return
	}
	if p.compiles {
		p.jit.refresh()
		p.library.retired = append(p.library.retired, p)
	}
	p.space.Close()
	_ = p.java.file.Close() // only read, or nil
	p.space, p.regions, p.java = nil, nil, java{}
}
