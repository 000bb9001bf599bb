package engine

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// memfdLink is the descriptor link of the nameless memfd that stands in for a file of /proc or
// /sys.
const memfdLink = "/memfd: (deleted)"

type files struct {
	// placeholders has the files that have the recorded size but not the bytes, each with the
	// reason.
	placeholders map[string]string
	// overwritten has the files whose bytes on this machine were replaced by the recorded ones.
	overwritten []string
	// openings has the recorded openings of pseudo files, by process and path. Under process 0 is
	// each path's first opening by any process.
	openings map[questionKey][]*recording.Conversation
	pseudo   map[uint64]*pseudoFile
}

type pseudoFile struct {
	link string
	// unread has the reads that have yet to be put in the memfd.
	unread []*recording.Event
}

func newFiles(conversations []*recording.Conversation) files {
	f := files{placeholders: map[string]string{}, openings: map[questionKey][]*recording.Conversation{}, pseudo: map[uint64]*pseudoFile{}}
	for _, c := range conversations {
		if c.Role == recording.Pseudo && !c.Omitted {
			key, anyone := questionKey{c.Process, c.Name}, questionKey{0, c.Name}
			f.openings[key] = append(f.openings[key], c)
			if f.openings[anyone] == nil {
				f.openings[anyone] = f.openings[key][:1]
			}
		}
	}
	return f
}

func inode(path string) uint64 {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat)
	return stat.Ino
}

func (e *engine) findPseudo(c *call) {
	if rest, ok := strings.CutPrefix(c.target, memfdLink); ok {
		if p := e.files.pseudo[inode(c.Task.FDPath(c.Int(c.FD)))]; p != nil {
			c.target = p.link + rest
			if !c.named {
				c.pseudo = p
			}
		}
	}
}

func (e *engine) fileCall(c *call) {
	switch {
	case c.Kind == ptracer.Open || c.Kind == ptracer.Exec:
		e.open(c)
	case c.standard >= 0 || c.class == ptracer.Pseudo || c.class == ptracer.Device:
		if !e.answer(c, c.Kind == ptracer.Stat) {
			c.thread.Resume()
		}
	// Recorded inodes and times must not be mixed with the sandbox's, in a run that may leave its script.
	case !e.exact && (c.Kind == ptracer.Stat || !e.onScript) || !e.answer(c, false):
		c.thread.Resume()
	}
}

func (e *engine) open(c *call) {
	t := c.thread
	key := questionKey{e.processes[t.Process], c.target}
	if len(e.files.openings[key]) == 0 {
		key.asker = 0
	}
	if openings := e.files.openings[key]; c.Kind == ptracer.Open && len(openings) > 0 && (e.exact || !isDirectory(c.target)) {
		if len(openings) > 1 {
			e.files.openings[key] = openings[1:]
		}
		e.openPseudo(c, openings[0])
		return
	}
	if c.Kind == ptracer.Open && e.answer(c, true) {
		return
	}
	if c.class == ptracer.Device && c.target != "/dev/tty" {
		e.diverge(c, "a device cannot be replayed")
		return
	}
	if len(e.files.placeholders) > 0 && c.class == ptracer.Ordinary {
		path, _ := filepath.EvalSymlinks(c.target)
		if flags := c.OpenFlags(); flags&unix.O_TRUNC != 0 {
			delete(e.files.placeholders, path)
		} else if why := e.files.placeholders[path]; why != "" && flags&unix.O_PATH == 0 && flags&unix.O_ACCMODE != unix.O_WRONLY {
			e.diverge(c, "%s", why)
			return
		}
	}
	t.Resume()
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (e *engine) openPseudo(c *call, opening *recording.Conversation) {
	t, flags := c.thread, uint64(0)
	if c.OpenFlags()&unix.O_CLOEXEC != 0 {
		flags = unix.MFD_CLOEXEC
	}
	t.Replace("memfd_create", c.Arg(c.Path)+uint64(len(t.Text(c.Arg(c.Path)))), flags)
	t.follow(func(result int64) {
		if result >= 0 {
			e.files.pseudo[inode(t.FDPath(int(result)))] = &pseudoFile{link: string(opening.Local), unread: opening.Events}
		}
	})
}

// readPseudo refills the memfd at each read from the start, as the kernel would.
func (e *engine) readPseudo(c *call) {
	p := c.pseudo
	if len(p.unread) == 0 || c.Position() > 0 && p.unread[0].Offset == 0 {
		c.thread.Resume()
		return
	}
	if errno := p.unread[0].Errno; errno != 0 {
		p.unread = p.unread[1:]
		c.fail(unix.Errno(errno))
		return
	}
	c.Task.Borrow(c.Int(c.FD), func(own int) {
		_ = unix.Ftruncate(own, p.unread[0].Offset)
		for first := true; len(p.unread) > 0 && (first || p.unread[0].Offset > 0); first = false {
			_, _ = unix.Pwrite(own, p.unread[0].Data, p.unread[0].Offset)
			p.unread = p.unread[1:]
		}
	})
	c.thread.Resume()
}
