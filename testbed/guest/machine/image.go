package machine

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Image is a guest's files: for each path there, the host's file to copy.
type Image map[string]string

// write makes an initramfs, in cpio's "newc" format. Python needs the files' times kept.
func (image Image) write(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	out, made := bufio.NewWriter(file), map[string]bool{"/": true}
	entry := func(name string, mode uint32, modified int64, content []byte) {
		fmt.Fprintf(out, "070701%08x%08x%016x%08x%08x%08x%032x%08x%08x%s\x00", 0, mode, 0, 1, modified, len(content), 0, len(name)+1, 0, name)
		_, _ = out.Write(make([]byte, -(110+len(name)+1)&3)) // Flush reports any error
		_, _ = out.Write(content)
		_, _ = out.Write(make([]byte, -len(content)&3))
	}
	var directory func(string)
	directory = func(name string) {
		if !made[name] {
			made[name] = true
			directory(filepath.Dir(name))
			entry(name[1:], unix.S_IFDIR|0o755, 0, nil)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(image)) {
		var stat unix.Stat_t
		content, err := os.ReadFile(image[name])
		if err := errors.Join(err, unix.Stat(image[name], &stat)); err != nil {
			return err
		}
		directory(filepath.Dir(name))
		entry(name[1:], stat.Mode, stat.Mtim.Sec, content)
	}
	entry("TRAILER!!!", 0, 0, nil)
	return out.Flush()
}
