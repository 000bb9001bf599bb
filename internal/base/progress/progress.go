// Package progress shows how far a long command has come.
package progress

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// Meter rewrites one line at a terminal, and elsewhere adds a line now and then. A quick
// command shows no line. A nil Meter does nothing.
type Meter struct {
	w               io.Writer
	every           time.Duration
	next            time.Time
	terminal, shown bool
}

// New returns a Meter that writes to w.
func New(w io.Writer) *Meter {
	m := &Meter{w: w, every: 5 * time.Second, next: time.Now().Add(2 * time.Second)}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		m.terminal, m.every, m.next = true, 100*time.Millisecond, time.Now().Add(300*time.Millisecond)
	}
	return m
}

// Show says where the work stands, if that is due. The line should fit a narrow terminal.
func (m *Meter) Show(format string, args ...any) {
	if m == nil || time.Now().Before(m.next) {
		return
	}
	m.next = time.Now().Add(m.every)
	if m.terminal {
		m.shown = true
		fmt.Fprintf(m.w, "\r"+format+"\x1b[K", args...)
	} else {
		fmt.Fprintf(m.w, format+"\n", args...)
	}
}

// Clear erases the line at a terminal. It must come before any other output.
func (m *Meter) Clear() {
	if m != nil && m.shown {
		m.shown = false
		fmt.Fprint(m.w, "\r\x1b[K")
	}
}
