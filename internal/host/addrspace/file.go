package addrspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/elffile"
	"github.com/underspan/underspan/internal/host/proc"
)

// File is an executable or a library in a process.
type File struct {
	// Path is as the process sees it. Another file may lie there by now.
	Path string

	process    *Process
	inode      uint64
	device     string
	executable bool
	mappings   []proc.Mapping
	file       *os.File
	object     *elffile.Object
}

// rank sorts the executable first and the dynamic linker last.
func (f *File) rank() int {
	if f.executable {
		return -1
	} else if strings.HasPrefix(filepath.Base(f.Path), "ld-") {
		return 1
	}
	return 0
}

// openRegular opens a regular file, and never a device or a pipe. Unless root is "", the path
// is resolved inside root, and no link leads out.
func openRegular(root, path string) (*os.File, error) {
	if root == "" {
		return proc.OpenRegular(path)
	}
	directory, err := os.OpenFile(root, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer directory.Close()
	handle, err := proc.OpenIn(directory, path, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	return proc.Reopen(handle)
}

func (f *File) open() (err error) {
	if f.file != nil {
		return nil
	}
	if f.file, err = proc.OpenMapped(f.process.PID, f.mappings[0]); err == nil {
		return nil
	}
	root, path := f.process.rootPath(), f.Path
	if f.executable {
		root, path = "", f.process.path("exe")
	}
	file, err := openRegular(root, path)
	if err != nil {
		return err
	}
	var info unix.Stat_t
	if unix.Fstat(int(file.Fd()), &info) != nil || info.Ino != f.inode {
		return errors.Join(errors.New("it has been replaced since it was loaded"), file.Close())
	}
	f.file = file
	return nil
}

// Object opens the file as ELF. The Process closes it.
func (f *File) Object() (*elffile.Object, error) {
	err := f.open()
	if err == nil && f.object == nil {
		f.object, err = elffile.Open(f.file)
	}
	if err != nil {
		return nil, fmt.Errorf("%q: %w", f.Path, err)
	}
	return f.object, nil
}

// Handle is a path by which the kernel finds the file, once Object has opened it.
func (f *File) Handle() string { return proc.DescriptorPath(f.file) }

// ReadAt reads the file, once Object has opened it.
func (f *File) ReadAt(b []byte, offset int64) (int, error) { return f.file.ReadAt(b, offset) }

// UnderShadowStack reports whether the CPU keeps its own copy of the process's return addresses.
func (f *File) UnderShadowStack() bool { return f.process.shadowStack }

// Offset says where in the file an address of the process lies.
func (f *File) Offset(address uint64) (uint64, bool) {
	for _, m := range f.mappings {
		if address >= m.Start && address < m.End {
			return address - m.Start + m.Offset, true
		}
	}
	return 0, false
}

// Address is the inverse of Offset.
func (f *File) Address(offset uint64) (uint64, bool) {
	for _, m := range f.mappings {
		if offset-m.Offset < m.End-m.Start {
			return offset - m.Offset + m.Start, true
		}
	}
	return 0, false
}

func (f *File) isCalled(path string) bool {
	base := filepath.Base(f.Path)
	if path == f.Path || path == base {
		return true
	}
	for _, stem := range []string{path, "lib" + path} {
		if rest, ok := strings.CutPrefix(base, stem); ok && strings.Contains(base, ".so") && (rest == "" || rest[0] == '.' || rest[0] == '-') {
			return true
		}
	}
	for _, root := range []string{f.process.path("root"), ""} {
		if named, err := openRegular(root, path); err == nil {
			same := f.open() == nil && sameFile(named, f.file)
			_ = named.Close() // never read
			if same {
				return true
			}
		}
	}
	return false
}

func sameFile(a, b *os.File) bool {
	first, err := a.Stat()
	second, otherErr := b.Stat()
	return err == nil && otherErr == nil && os.SameFile(first, second)
}

// IsLinker reports whether the file is the dynamic linker.
func (f *File) IsLinker() bool { return f.rank() > 0 }

// Exported returns the address in the process of a symbol that the file exports, or 0.
func (f *File) Exported(name string) (uint64, error) {
	object, err := f.Object()
	if err != nil {
		return 0, err
	}
	// The last page of a mapping begins inside its segment, wherever that begins and ends.
	m := f.mappings[0]
	last := m.End - uint64(os.Getpagesize())
	linked, isCode := object.Address(last - m.Start + m.Offset)
	symbol := object.Exported(name)
	if !isCode || symbol == 0 {
		return 0, nil
	}
	return last - linked + symbol, nil
}
