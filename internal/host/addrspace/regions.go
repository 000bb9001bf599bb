package addrspace

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/proc"
)

const maxRegions = 16384

// Region is a stretch of code in a process.
type Region struct {
	Start, End, Offset uint64
	// Name is a file's path, the kernel's name for it such as "[vdso]", or "".
	Name string

	// mapping is zero unless the code is a file's.
	mapping proc.Mapping
}

// IsFile reports whether the code is that of a file, and was not written by the process.
func (r Region) IsFile() bool { return r.mapping.End != 0 }

// regionOf takes an executable mapping.
func regionOf(m proc.Mapping) Region {
	if isFileCode(m) {
		m.Name = m.Path() // the region stays equal when its file is deleted
		return Region{m.Start, m.End, m.Offset, m.Name, m}
	}
	r := Region{Start: m.Start, End: m.End}
	if m.Name == "[vdso]" {
		r.Name = m.Name
	}
	return r
}

// Regions lists the executable mappings, by address. From the first call on, the process's file
// system is held, so that its files can be read after it has exited.
func (p *Process) Regions() (regions []Region, err error) {
	err = p.mappings(func(m proc.Mapping) bool {
		if m.Executable {
			regions = append(regions, regionOf(m))
		}
		return len(regions) < maxRegions
	})
	if err == nil && p.root == nil {
		p.root, err = os.OpenFile(p.path("root"), unix.O_PATH, 0)
	}
	if err != nil {
		return nil, err
	}
	return slices.Clip(regions), nil
}

// OpenRegion opens a region's file. The caller closes it.
func (p *Process) OpenRegion(r Region) (*os.File, error) {
	f := p.fileIn(r)
	err := f.open()
	return f.file, err
}

// OpenDebug opens the debug file that goes with a region's file, or returns nil. The caller closes it.
func (p *Process) OpenDebug(r Region, file *os.File) *os.File {
	f := p.fileIn(r)
	f.file = file
	o, err := f.Object()
	if err != nil {
		return nil
	}
	_, debug := f.debugFile(o)
	return debug
}

func (p *Process) fileIn(r Region) *File {
	executable, _ := proc.Executable(p.PID) // the process may have exited
	return &File{
		Path: r.Name, process: p, inode: r.mapping.Inode, mappings: []proc.Mapping{r.mapping},
		executable: r.Name == executable,
	}
}

// OpenInside opens a regular file as the process sees it. No link leads out of its root.
func (p *Process) OpenInside(path string) (*os.File, error) { return openRegular(p.rootPath(), path) }
