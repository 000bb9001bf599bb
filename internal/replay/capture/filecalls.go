package capture

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// opening is an open file of /proc or /sys. A key with only a link stands for the latest opening of
// that file.
type opening struct {
	process, fd int
	link        string
}

func (r *capturer) fileCall(c *call) onReturn {
	how := useMetadata
	if c.NoFollow || c.Kind == ptracer.Stat && c.Int(c.Flags)&unix.AT_SYMLINK_NOFOLLOW != 0 {
		how = useNoFollow
	}
	switch c.Kind {
	case ptracer.Open:
		return r.open(c)
	case ptracer.Exec:
		r.saveProgram(c.target)
	case ptracer.Change:
		r.change(c, how)
	case ptracer.Map:
		f := r.files[c.target]
		if f != nil && f.stat.Mode != 0 && (c.Int(3)&unix.PROT_WRITE != 0 || strings.HasPrefix(c.target, "/dev/shm/")) {
			r.note("the program mapped %s as shared memory; what outsiders write there cannot be replayed", c.target)
		}
	case ptracer.List:
		if f := r.files[c.target]; f != nil && !f.listed && !f.own {
			f.listed = true
			r.saveEntries(c.target, useMetadata)
		}
		return r.answer(c)
	default:
		if c.named {
			r.save(c.target, how)
		} else {
			r.refresh(c.target, c.time)
		}
		if c.Kind == ptracer.Stat && (c.standard || ptracer.Classify(c.target) != ptracer.Own) {
			return r.answer(c)
		}
	}
	return nil
}

func (r *capturer) change(c *call, how use) {
	if c.Path2 != 0 || c.Family == "truncate" || c.Family == "utimensat" {
		// The file's bytes may be read later, when they are no longer as the program found them.
		if path, f := r.save(c.target, how|useContent); f != nil && f.is(unix.S_IFDIR) && c.Path2 != 0 {
			r.saveEntries(path, useContent)
		}
	}
	if _, f := r.save(c.target, how); f != nil && f.is(unix.S_IFDIR) && c.Path2 == 0 {
		// A mkdir of a directory that exists fails, so the files in it do not become the program's
		// own.
		return
	}
	r.save(c.target, how|useChange)
	if c.Path2 != 0 {
		r.save(c.Target2(), how|useChange)
	}
}

func (r *capturer) open(c *call) onReturn {
	flags, how := c.OpenFlags(), useContent
	if flags&(unix.O_TRUNC|unix.O_PATH) != 0 {
		how = useMetadata
	}
	if flags&unix.O_ACCMODE != unix.O_RDONLY {
		how |= useChange
	}
	path, f := r.save(c.target, how)
	if f != nil && f.stat.Mode == 0 && flags&unix.O_CREAT != 0 {
		f.own = true
	}
	if f != nil && f.is(unix.S_IFIFO) {
		r.note("the program opened the named pipe %s, whose other end a replay lacks", path)
	}
	switch ptracer.Classify(path) {
	case ptracer.Pseudo:
		return func(result int64) {
			t := c.Task
			if result < 0 {
				r.answer(c)(result)
				return
			}
			s := r.newStream(&recording.Stream{
				Time: c.time, Role: recording.Pseudo, Name: c.target, Process: t.Process.ID,
				Local: []byte(t.Link(int(result))), Omitted: r.omitted(c.target),
			})
			r.pseudo[opening{t.Process.ID, int(result), string(s.Local)}], r.pseudo[opening{link: string(s.Local)}] = s, s
		}
	case ptracer.Device:
		return func(result int64) {
			if result < 0 {
				r.answer(c)(result)
			} else if path != "/dev/tty" { // shells open it, and never read it
				r.note("the program opened the device %s, which cannot be replayed", path)
			}
		}
	default:
		return nil
	}
}

func (r *capturer) pseudoStream(c *call) *stream {
	if s := r.pseudo[opening{c.Task.Process.ID, c.Int(c.FD), c.target}]; s != nil {
		return s
	}
	return r.pseudo[opening{link: c.target}]
}
