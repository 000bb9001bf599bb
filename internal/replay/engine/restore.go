package engine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// restoreFiles makes the sandbox's files what the program found.
func (e *engine) restoreFiles() error {
	e.files = newFiles(e.Conversations)
	opened := map[string]bool{}
	for _, f := range e.Files {
		opened[f.Path] = opened[f.Path] || f.Time == 0 && f.Content != recording.Unopened
	}
	unix.Umask(0)
	var dirs []*recording.File
	for _, f := range e.Files {
		switch {
		case !filepath.IsAbs(f.Path) || ptracer.Classify(f.Path) != ptracer.Ordinary:
			return fmt.Errorf("%w: it holds the file %q", recording.ErrCorrupt, f.Path)
		case e.live(f), e.Window && f.Mode&unix.S_IFMT == unix.S_IFDIR && isDirectory(f.Path):
		case f.Time > 0:
			e.externalAt(f.Time, 0, func() { _ = e.restore(f) }) // it fails for the executable of a running program
		case f.Content == recording.Unopened && opened[f.Path]:
		default:
			if err := e.restore(f); err != nil {
				e.note("cannot put back %s: %v", f.Path, err)
			}
			if f.Mode&unix.S_IFMT == unix.S_IFDIR {
				dirs = append(dirs, f)
			}
		}
	}
	for _, dir := range dirs { // making their entries changed their times
		setAttributes(dir)
	}
	if overwritten := slices.Compact(e.files.overwritten); len(e.plan.Command) > 0 && len(overwritten) > 0 {
		e.note("these files have changed here, and the program gets the recorded ones unless --live names them: %s",
			strings.Join(overwritten[:min(len(overwritten), 10)], ", "))
	}
	return nil
}

// live says whether a path is to stay as it is on this machine.
func (e *engine) live(f *recording.File) bool {
	if len(e.plan.Live) == 0 || unix.Access(f.Path, unix.F_OK) != nil {
		return false
	}
	return slices.ContainsFunc(e.plan.Live, func(glob string) bool {
		return ptracer.Matches(glob, f.Path) || f.Mode&unix.S_IFMT != unix.S_IFDIR && strings.HasPrefix(glob, f.Path+"/")
	})
}

func (e *engine) restore(f *recording.File) error {
	var here unix.Stat_t
	_ = unix.Lstat(f.Path, &here)
	kind, target := f.Mode&unix.S_IFMT, ""
	if kind == unix.S_IFLNK {
		target, _ = os.Readlink(f.Path)
	}
	present := here.Mode&unix.S_IFMT == kind && target == f.Target
	if !present && here.Mode != 0 {
		if err := os.RemoveAll(f.Path); err != nil {
			return err
		}
	}
	var err error
	switch {
	case kind == unix.S_IFREG:
		if !present { // a replay for the API takes no directories from its recording
			_ = os.MkdirAll(filepath.Dir(f.Path), 0o755) // if this fails, so does making the file
		}
		return e.restoreRegular(f, present, here.Size)
	case present || kind == 0:
		return nil
	case kind == unix.S_IFDIR:
		err = os.MkdirAll(f.Path, 0o755)
	case kind == unix.S_IFLNK:
		err = os.Symlink(f.Target, f.Path)
	case kind == unix.S_IFIFO || kind == unix.S_IFSOCK:
		err = unix.Mknod(f.Path, f.Mode, 0)
	}
	setAttributes(f)
	return err
}

func (e *engine) restoreRegular(f *recording.File, present bool, size int64) error {
	delete(e.files.placeholders, f.Path)
	switch f.Content {
	case recording.Embedded:
		if present && size == f.Size && holds(f) {
			setAttributes(f)
			return nil
		} else if present && f.Offset == 0 && (!e.Window || f.Path != "/etc/hosts") {
			e.files.overwritten = append(e.files.overwritten, f.Path)
		}
	case recording.Unopened:
		if present && len(e.plan.Command) > 0 {
			return nil
		} else if present && size == f.Size {
			setAttributes(f)
			return nil
		}
		e.files.placeholders[f.Path] = "the recorded program never opened it, so the recording lacks its bytes"
	default:
		if present {
			if f.Content == recording.Installed && !isInstalled(f, size) {
				e.note("%s is not the file that was recorded; `record --embed-all` would have saved that", f.Path)
			}
			return nil
		}
		e.files.placeholders[f.Path] = "the recording leaves its bytes out, and this machine lacks it"
	}
	out, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteAt(f.Data, f.Offset)
	err = errors.Join(err, out.Truncate(f.Size), out.Close())
	setAttributes(f)
	return err
}

func holds(f *recording.File) bool {
	in, err := os.Open(f.Path)
	if err != nil {
		return false
	}
	defer in.Close()
	here := make([]byte, len(f.Data))
	n, _ := in.ReadAt(here, f.Offset)
	return bytes.Equal(here[:n], f.Data)
}

func isInstalled(f *recording.File, size int64) bool {
	in, err := os.Open(f.Path)
	if err != nil {
		return false
	}
	defer in.Close()
	sum, err := recording.Fingerprint(in, size)
	return err == nil && size == f.Size && sum == f.Sum
}

// setAttributes changes only what differs: any change makes the overlay copy the whole file.
func setAttributes(f *recording.File) {
	var here unix.Stat_t
	if unix.Lstat(f.Path, &here) != nil {
		return
	}
	if int(here.Uid) != f.UID || int(here.Gid) != f.GID {
		_ = unix.Lchown(f.Path, f.UID, f.GID)
	}
	if here.Mode != f.Mode && f.Target == "" {
		_ = unix.Chmod(f.Path, f.Mode&0o7777)
	}
	if at := unix.NsecToTimespec(f.Modified); here.Mtim != at {
		_ = unix.UtimesNanoAt(unix.AT_FDCWD, f.Path, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
	}
}
