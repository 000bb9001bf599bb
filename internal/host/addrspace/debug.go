package addrspace

import (
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/underspan/underspan/internal/host/elffile"
)

const (
	debugDirectory = "/usr/lib/debug"
	maxSummedBytes = 2 << 30
)

// Functions lists the file's functions by address, with those that only its debug file names.
func (f *File) Functions() ([]elffile.Function, error) {
	o, err := f.Object()
	if err != nil {
		return nil, err
	}
	debug, file := f.debugFile(o)
	if file != nil {
		defer file.Close()
	}
	functions, err := o.Functions(debug)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", f.Path, err)
	}
	return functions, nil
}

// debugFile looks where GDB does, in the process's file system and then in ours. Another
// build's symbols would put breakpoints inside instructions, so the build id or
// the checksum must match.
func (f *File) debugFile(o *elffile.Object) (*elffile.Object, *os.File) {
	if !o.Stripped() {
		return nil, nil
	}
	var paths []string
	id, directory := o.BuildID(), filepath.Dir(f.Path)
	if id != "" {
		paths = append(paths, filepath.Join(debugDirectory, ".build-id", id[:2], id[2:]+".debug"))
	}
	name, crc := o.DebugLink()
	if name != "" {
		paths = append(paths, filepath.Join(directory, name), filepath.Join(directory, ".debug", name), filepath.Join(debugDirectory, directory, name))
	}
	for _, root := range []string{f.process.rootPath(), "/"} {
		for _, path := range paths {
			file, err := openRegular(root, path)
			if err != nil {
				continue
			}
			if debug, err := elffile.Open(file); err == nil && !debug.Stripped() && debug.BuildID() == id && (id != "" || sumsTo(file, crc)) {
				return debug, file
			}
			_ = file.Close() // only read
		}
	}
	return nil, nil
}

func sumsTo(file *os.File, crc uint32) bool {
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(file, 0, maxSummedBytes))
	return err == nil && sum.Sum32() == crc
}
