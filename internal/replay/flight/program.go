package flight

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/replay/recording"
)

// maxFileBytes bounds the files of one recording.
const maxFileBytes = 64 << 20

const (
	hostsFile    = "/etc/hosts"
	resolverFile = "/etc/resolv.conf"
)

// program is how a service was started. It is read as soon as the service is found, since some
// programs write over their command line.
type program struct {
	header recording.Header
	// root is the service's root directory, which stays usable after the service has ended.
	root *os.File
	// startTime tells the process from a later process with its pid.
	startTime uint64
}

func readProgram(pid uint32) (*program, error) {
	p, err := procfs.NewProc(int(pid))
	if err != nil {
		return nil, err
	}
	h := recording.Header{Arch: runtime.GOARCH, Stdio: recording.StandardNames[:], Umask: 0o022, Window: true}
	var errs [6]error
	var status procfs.ProcStatus
	var stat procfs.ProcStat
	h.Path, errs[0] = p.Executable()
	h.Args, errs[1] = p.CmdLine()
	h.Env, errs[2] = p.Environ()
	h.Dir, errs[3] = p.Cwd()
	status, errs[4] = p.NewStatus()
	stat, errs[5] = p.Stat()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	} else if len(h.Args) == 0 {
		return nil, errors.New("it has ended")
	}
	h.Path, h.UID, h.GID = proc.Undeleted(h.Path), int(status.UIDs[1]), int(status.GIDs[1])
	// In its container the process may have had the id 1, which in a replay is the engine's.
	h.PID = max(2, int(pid))
	root, err := os.OpenFile(fmt.Sprintf("/proc/%d/root", pid), unix.O_PATH|unix.O_DIRECTORY, 0)
	return &program{h, root, stat.Starttime}, err
}

// isRetitled says whether the process seems to have written over its command line: no shell would
// have made this one.
func (p *program) isRetitled() bool {
	name := p.header.Args[0]
	return strings.Contains(name, " ") || len(p.header.Args) == 1 && !strings.Contains(name, "/") && name != filepath.Base(p.header.Path)
}

func (p *program) isRunning(pid uint32) bool {
	process, err := procfs.NewProc(int(pid))
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	return err == nil && stat.Starttime == p.startTime && stat.State != "Z"
}

// view is a program's files. Symbolic links cannot lead out of its root.
type view struct{ root *os.File }

func (v view) Open(name string) (fs.File, error) {
	return v.open("/"+name, unix.O_RDONLY|unix.O_DIRECTORY)
}

func (v view) Stat(name string) (fs.FileInfo, error) {
	file, err := v.open("/"+name, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Stat()
}

func (v view) open(path string, flags uint64) (*os.File, error) {
	file, err := proc.OpenIn(v.root, path, flags)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return file, nil
}

// regular opens a file only once it is known to be a regular file: opening a device or a FIFO has
// effects.
func (v view) regular(path string) (*os.File, *recording.File, error) {
	handle, err := v.open(path, unix.O_PATH)
	if err != nil {
		return nil, nil, err
	}
	defer handle.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(handle.Fd()), &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, nil, errors.Join(fmt.Errorf("%s is no regular file", path), err)
	}
	file, err := os.Open(proc.DescriptorPath(handle))
	return file, &recording.File{Path: path, Mode: stat.Mode, UID: int(stat.Uid), GID: int(stat.Gid), Size: stat.Size, Modified: stat.Mtim.Nano()}, err
}

func (v view) text(path string) []byte {
	file, _, err := v.regular(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	return text
}

// files returns the records of the program's directory and executable, of its hosts file,
// and of the files that fit some globs, as they are now.
func (p *program) files(globs []string, hosts []byte) (records []recording.Record) {
	v, room, made := view{p.root}, int64(maxFileBytes), map[string]bool{}
	directory := func(path string) {
		if !made[path] {
			made[path], records = true, append(records, &recording.File{Path: path, Mode: unix.S_IFDIR | 0o755, UID: p.header.UID, GID: p.header.GID})
		}
	}
	directory(p.header.Dir)
	paths := []string{}
	for _, glob := range globs {
		found, _ := fs.Glob(v, strings.TrimPrefix(filepath.Clean(glob), "/")) // the glob has been checked
		for _, name := range found {
			paths = append(paths, "/"+name)
		}
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		file, about, err := v.regular(path)
		if err != nil {
			continue
		}
		directory(filepath.Dir(path))
		if about.Size > room {
			records = append(records, &recording.Note{Text: fmt.Sprintf("%s was left out: a recording holds %d MiB of files", path, maxFileBytes>>20)})
		} else {
			data, _ := io.ReadAll(io.LimitReader(file, about.Size))
			records, room = append(records, embed(*about, data)...), room-about.Size
		}
		file.Close()
	}
	if file, about, err := v.regular(p.header.Path); err == nil {
		defer file.Close()
		about.Sum, err = recording.Fingerprint(file, about.Size)
		if err == nil && !slices.Contains(paths, about.Path) {
			directory(filepath.Dir(about.Path))
			about.Content, records = recording.Installed, append(records, about)
		}
	}
	return append(records, embed(recording.File{Path: hostsFile, Mode: unix.S_IFREG | 0o644}, slices.Concat(v.text(hostsFile), []byte("\n"), hosts))...)
}

func embed(about recording.File, data []byte) (records []recording.Record) {
	about.Content, about.Size = recording.Embedded, int64(len(data))
	for first := true; first || len(data) > 0; first = false {
		part := about
		part.Data = data[:min(len(data), recording.MaxData)]
		records, data, about.Offset = append(records, &part), data[len(part.Data):], about.Offset+int64(len(part.Data))
	}
	return records
}
