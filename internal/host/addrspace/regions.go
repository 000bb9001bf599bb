package addrspace

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const maxRegions = 16384

// Region is a stretch of code in a process.
type Region struct {
	Start, End, Offset uint64
	// Name is a file's path, the kernel's name for it such as "[vdso]", or "".
	Name string

	mapping mapping
}

// IsFile reports whether the code is that of a file, and was not written by the process.
func (r Region) IsFile() bool { return r.mapping.end != 0 }

func parseRegion(line string) (r Region, ok bool) {
	if m, ok := parseMapping(line); ok {
		return Region{m.start, m.end, m.offset, m.path, m}, true
	}
	if _, rest, _ := strings.Cut(line, " "); len(rest) < 3 || rest[2] != 'x' {
		return r, false
	}
	if strings.HasSuffix(line, " [vdso]") {
		r.Name = "[vdso]"
	}
	_, err := fmt.Sscanf(line, "%x-%x", &r.Start, &r.End)
	return r, err == nil && r.Start < r.End
}

// Regions lists all that can run, by address. From the first call on, the process's file
// system is held, so that its files can be read after it has exited.
func (p *Process) Regions() (regions []Region, err error) {
	maps, err := p.openMaps()
	if err != nil {
		return nil, err
	}
	defer maps.Close()
	if p.root == nil {
		if p.root, err = os.OpenFile(p.path("root"), unix.O_PATH, 0); err != nil {
			return nil, err
		}
	}
	lines := bufio.NewScanner(io.LimitReader(maps, maxMapsBytes))
	for lines.Scan() && len(regions) < maxRegions {
		if r, ok := parseRegion(lines.Text()); ok {
			regions = append(regions, r)
		}
	}
	return slices.Clip(regions), lines.Err()
}

// OpenRegion opens the file of one. The caller closes it.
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
	executable, _ := os.Readlink(p.path("exe")) // it may have exited
	return &File{
		Path: r.Name, process: p, inode: r.mapping.inode, mappings: []mapping{r.mapping},
		executable: r.Name == strings.TrimSuffix(executable, " (deleted)"),
	}
}

// OpenInside opens a regular file as the process sees it. No link leads out of its root.
func (p *Process) OpenInside(path string) (*os.File, error) { return openRegular(p.rootPath(), path) }
