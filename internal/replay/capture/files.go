package capture

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// use is what a call does to a path.
type use uint8

const (
	useMetadata use = 0
	useContent  use = 1 << iota // needs the file's bytes
	useChange                   // makes the path the program's own
	useNoFollow                 // stops at a symbolic link
)

const (
	maxLinks = 40
	// largeFile is the size from which a file in a system directory counts as installed, even if it
	// is no program.
	largeFile = 4 << 20
)

// file is what has been saved of a path. The replay puts it back before the
// program starts, and lets the program's own changes happen again.
type file struct {
	stat    unix.Stat_t
	target  string
	content recording.Content
	// tail is the last of the saved bytes, to tell a file that grew from one that was rewritten.
	tail        []byte
	own, listed bool
	// changed is when an outsider last changed the file, and saved is the size that the file had
	// before.
	changed recording.Time
	saved   int64
}

func (f *file) is(kind uint32) bool { return f.stat.Mode&unix.S_IFMT == kind }

// save records a path, with each directory and symbolic link on the way to it. It returns the path
// without symbolic links, and the path's file, or nil if a replay has nothing to put back.
func (r *capturer) save(path string, how use) (string, *file) {
	if !strings.HasPrefix(path, "/") {
		return path, nil
	}
	at, rest, links := "/", strings.Split(path, "/"), 0
	var f *file
	for len(rest) > 0 {
		name := rest[0]
		rest = rest[1:]
		if name == "" {
			continue
		}
		at = filepath.Join(at, name)
		if ptracer.Classify(at) != ptracer.Ordinary {
			if at == "/dev" && len(rest) > 0 && rest[0] == "shm" {
				continue
			}
			return filepath.Join(at, filepath.Join(rest...)), nil
		}
		f = r.file(at)
		target := f.target
		if f.own {
			target, _ = os.Readlink(at)
		}
		if target != "" && (len(rest) > 0 || how&useNoFollow == 0) && links < maxLinks {
			links, at = links+1, filepath.Dir(at)
			if strings.HasPrefix(target, "/") {
				at = "/"
			}
			rest = append(strings.Split(target, "/"), rest...)
		} else if !f.own && !f.is(unix.S_IFDIR) && slices.ContainsFunc(rest, func(s string) bool { return s != "" }) {
			return filepath.Join(at, filepath.Join(rest...)), nil
		}
	}
	if f == nil || f.own {
		return at, nil
	}
	if how&useContent != 0 && f.content == recording.Unopened && f.is(unix.S_IFREG) {
		r.snapshot(at, f, f.changed, true)
	}
	f.own = how&useChange != 0 && (!f.is(unix.S_IFDIR) || how&useNoFollow != 0)
	return at, f
}

// file returns what is known of a path that has no links in its directories.
func (r *capturer) file(path string) *file {
	f := r.files[path]
	if f == nil {
		parent := r.files[filepath.Dir(path)]
		f = &file{own: parent != nil && parent.own}
		r.files[path] = f
		if !f.own {
			_ = unix.Lstat(path, &f.stat)
			r.snapshot(path, f, 0, false)
		}
	} else {
		r.refresh(path, r.callTime)
	}
	return f
}

// refresh records what an outsider has done to a path since it was saved.
func (r *capturer) refresh(path string, at recording.Time) {
	f := r.files[path]
	if f == nil || f.own || f.is(unix.S_IFDIR) {
		return
	}
	var now unix.Stat_t
	_ = unix.Lstat(path, &now)
	if now.Mode == f.stat.Mode && now.Ino == f.stat.Ino && now.Size == f.stat.Size && now.Mtim == f.stat.Mtim {
		return
	}
	opened := f.content != recording.Unopened
	if now.Ino != f.stat.Ino || now.Size <= f.stat.Size {
		f.tail = nil
	}
	f.saved, f.stat, f.changed = f.stat.Size, now, at
	r.snapshot(path, f, at, opened)
}

func (r *capturer) snapshot(path string, f *file, at recording.Time, opened bool) {
	record := recording.File{
		Path: path, Time: at, Mode: f.stat.Mode, UID: int(f.stat.Uid), GID: int(f.stat.Gid),
		Size: f.stat.Size, Modified: f.stat.Mtim.Nano(),
	}
	f.target, f.content = "", recording.Unopened
	if f.is(unix.S_IFLNK) {
		f.target, _ = os.Readlink(path)
		record.Target = f.target
	}
	if opened && f.is(unix.S_IFREG) {
		if in, err := os.Open(path); err == nil { // if this fails, the program cannot open the file either
			defer in.Close()
			if r.embed(in, f, &record) {
				return
			}
		}
	}
	r.emit(&record)
}

// embed writes the records of a file's bytes, and says whether it did. If not, it sets in the
// record why the bytes are left out.
func (r *capturer) embed(in *os.File, f *file, record *recording.File) bool {
	switch {
	case r.omitted(record.Path):
		f.content = recording.LeftOut
	case !r.EmbedAll && installed(in, record):
		f.content = recording.Installed
		record.Sum, _ = recording.Fingerprint(in, record.Size)
	case record.Size > r.MaxFile:
		f.content = recording.LeftOut
		r.note("%s is not saved, since it has over %d bytes (--max-file); a replay needs it in place", record.Path, r.MaxFile)
	default:
		f.content = recording.Embedded
	}
	record.Content = f.content
	if f.content != recording.Embedded {
		return false
	}
	if old := make([]byte, len(f.tail)); len(old) > 0 {
		if _, err := in.ReadAt(old, f.saved-int64(len(old))); err == nil && bytes.Equal(old, f.tail) {
			record.Offset = f.saved
		}
	}
	for {
		piece := *record
		piece.Data = make([]byte, min(record.Size-record.Offset, batchBytes))
		n, err := in.ReadAt(piece.Data, piece.Offset)
		piece.Data, f.tail = piece.Data[:n], bytes.Clone(piece.Data[max(0, n-256):n])
		r.emit(&piece)
		record.Offset += int64(n)
		if err != nil || record.Offset >= record.Size {
			return true
		}
	}
}

func (r *capturer) omitted(path string) bool {
	return slices.ContainsFunc(r.OmitPaths, func(glob string) bool { return ptracer.Matches(glob, path) })
}

func installed(in io.ReaderAt, f *recording.File) bool {
	top, _, _ := strings.Cut(f.Path[1:], "/")
	if !slices.Contains([]string{"usr", "bin", "sbin", "lib", "lib64", "nix", "snap"}, top) {
		return false
	}
	var head [len(elf.ELFMAG)]byte
	_, _ = in.ReadAt(head[:], 0)
	return string(head[:]) == elf.ELFMAG || f.Size >= largeFile
}

// saveProgram saves a program with its interpreters, which the kernel opens unseen.
func (r *capturer) saveProgram(path string) {
	for range 5 { // as deep as the kernel goes
		resolved, _ := r.save(path, useContent)
		if info, err := os.Stat(resolved); err != nil || !info.Mode().IsRegular() || ptracer.Classify(resolved) != ptracer.Ordinary {
			return
		}
		path = ptracer.Interpreter(resolved)
		if path == "" {
			return
		}
	}
}

// saveEntries saves what a directory holds; with useContent, also the bytes and every subdirectory.
func (r *capturer) saveEntries(dir string, how use) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if how == useMetadata {
			r.file(path)
			continue
		}
		r.save(path, how|useNoFollow)
		if entry.IsDir() {
			r.saveEntries(path, how)
		}
	}
}
