// Package addrspace finds the code that a process has mapped, whatever file system it sees.
package addrspace

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/model/record"
)

// Process is a running process. It is not safe for concurrent use.
type Process struct {
	PID    int
	handle int
	files  []*File
	// root is the process's root directory, or nil. It stays usable after the process has exited.
	root *os.File

	shadowStack bool
}

// Open takes hold of a process, so that its end shows even if its number is used again.
func Open(pid int) (*Process, error) {
	if pid < 1 || pid > 1<<22 {
		return nil, fmt.Errorf("%d is not a process id", pid)
	}
	handle, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		if status, gone := (proc.Node{}).Status(record.TID(pid)); gone != nil {
			return nil, fmt.Errorf("there is no process %d", pid)
		} else if int(status.PID) != pid {
			return nil, fmt.Errorf("%d is a thread: give its process, %d", pid, status.PID)
		}
		return nil, fmt.Errorf("opening process %d: %w", pid, err)
	}
	p := &Process{PID: pid, handle: handle}
	if p.Exited() {
		p.Close()
		return nil, fmt.Errorf("process %d has exited", pid)
	}
	status, _ := proc.Node{}.Status(record.TID(pid)) // without it, nothing else of the process can be read
	p.shadowStack = status.ShadowStack
	return p, nil
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.handle), Events: unix.POLLIN}}, 0)
	return n > 0
}

// Close releases the process, and closes its Files.
func (p *Process) Close() {
	for _, f := range p.files {
		if f.file != nil {
			_ = f.file.Close() // only read
		}
	}
	if p.root != nil {
		_ = p.root.Close()
	}
	_ = unix.Close(p.handle)
}

func (p *Process) path(name string) string { return fmt.Sprintf("/proc/%d/%s", p.PID, name) }

func (p *Process) rootPath() string {
	if p.root != nil {
		return proc.DescriptorPath(p.root)
	}
	return p.path("root")
}

// isFileCode reports whether a mapping holds a file's code. A shared or writable mapping
// does not count, since it takes no breakpoint.
func isFileCode(m proc.Mapping) bool {
	return m.Executable && !m.Writable && !m.Shared && m.Path() != ""
}

func (p *Process) mappings(visit func(proc.Mapping) bool) error {
	err := proc.Mappings(p.PID, visit)
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w: run this as root, or grant CAP_SYS_PTRACE", err)
	}
	return err
}

// Files lists the files with code in the process now, much as the dynamic linker searches
// them: the executable, the libraries as they were loaded, which is from the top of
// memory down, and the linker itself.
func (p *Process) Files() ([]*File, error) {
	var code []proc.Mapping
	err := p.mappings(func(m proc.Mapping) bool {
		if isFileCode(m) {
			code = append(code, m)
		}
		return true
	})
	if err != nil {
		return nil, err
	} else if len(code) == 0 {
		return nil, fmt.Errorf("process %d has no code mapped: it is a kernel thread, or its first thread has exited", p.PID)
	}
	for _, f := range p.files {
		f.mappings = nil
	}
	executable, _ := proc.Executable(p.PID)
	var files []*File
	for _, m := range code {
		f := p.fileOf(m)
		if len(f.mappings) == 0 {
			f.executable = m.Path() == executable
			files = append(files, f)
		}
		f.mappings = append(f.mappings, m)
	}
	slices.Reverse(files)
	slices.SortStableFunc(files, func(a, b *File) int { return a.rank() - b.rank() })
	return files, nil
}

func (p *Process) fileOf(m proc.Mapping) *File {
	for _, f := range p.files {
		if f.inode == m.Inode && f.device == m.Device {
			return f
		}
	}
	p.files = append(p.files, &File{Path: m.Path(), process: p, inode: m.Inode, device: m.Device})
	return p.files[len(p.files)-1]
}

// Named returns the files that a path stands for: one as the process sees it or as we
// do, a file's name, or a library's short name, such as libc or ssl. "" is every file.
func (p *Process) Named(path string) ([]*File, error) {
	files, err := p.Files()
	if err != nil || path == "" {
		return files, err
	}
	named := slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return !f.isCalled(path) })
	if len(named) == 0 {
		var paths []string
		for _, f := range files[:min(len(files), 12)] {
			paths = append(paths, f.Path)
		}
		return nil, fmt.Errorf("process %d has not loaded %q; its %d files include %q", p.PID, path, len(files), paths)
	}
	return named, nil
}
