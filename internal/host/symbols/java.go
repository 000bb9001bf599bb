package symbols

import (
	"cmp"
	"os"
	"time"

	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/host/unwind"
)

// rereadJava is how long names of code are cached: a JVM reuses the memory of discarded code.
const rereadJava = 5 * time.Second

// maxJavaTries bounds the attempts to read the tables of a JVM, which may still be starting.
const maxJavaTries = 3

// java is a process's JVM.
type java struct {
	*hotspot // nil if the JVM cannot be read
	file     *os.File
	read     time.Time
	tries    int
}

// hotspot is nil unless the process is a JVM whose memory can be read.
func (p *Process) hotspot() *hotspot {
	j := &p.java
	if p.runtime == nil || p.runtime.name != JVM || p.space == nil || p.library.now.Sub(j.read) < rereadJava {
		return j.hotspot
	}
	j.read = p.library.now
	if j.hotspot != nil {
		clear(j.known)
	} else if j.tries < maxJavaTries {
		j.tries++
		p.openJava()
	}
	return j.hotspot
}

func (p *Process) openJava() {
	for i := range p.regions {
		r := &p.regions[i]
		if r.runtime != p.runtime {
			continue
		}
		m, linked := p.locate(r, r.End-pageBytes)
		if m == nil {
			continue
		}
		if p.java.file == nil {
			p.java.file, _ = proc.OpenMemory(int(p.PID))
			if p.java.file == nil {
				return
			}
		}
		moved := r.End - pageBytes - linked
		p.java.hotspot = newHotspot(p.java.file, moved+m.object.Exported("gHotSpotVMStructs"), moved+m.object.Exported("gHotSpotVMTypes"))
		p.readsJava = p.java.hotspot != nil
		return
	}
}

// The last page of a region begins inside its segment, wherever that begins and ends.
var pageBytes = uint64(os.Getpagesize())

func (j *java) bytes() int {
	if j.hotspot == nil {
		return 0
	}
	return 96*len(j.layout) + 160*len(j.known)
}

// javaRule reports false for code that no JVM knows.
func (p *Process) javaRule(address uint64, leaf bool) (unwind.Rule, bool) {
	h := p.hotspot()
	if h == nil {
		return unwind.Rule{}, false
	}
	code := h.code(address)
	if leaf && address < code.frameComplete {
		return unwind.Frameless, true // right for the longest part of a prologue, its touch of the stack
	}
	return code.rule, code.name != ""
}

// javaName names an address that unwind.Walk has found. It must be called while the process lives.
func (p *Process) javaName(address uint64) string {
	switch h := p.hotspot(); {
	case h == nil:
		return ""
	case address&unwind.Method == 0:
		return h.code(address).name
	default:
		return cmp.Or(h.method(address&^unwind.Method), "Interpreter")
	}
}
