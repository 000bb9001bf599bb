package top

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
	"golang.org/x/text/width"
)

const (
	// The alternate screen, with no cursor and no wrapping, and back.
	enterScreen, leaveScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"

	home, clearLine, clearBelow = "\x1b[H", "\x1b[2K", "\x1b[J"
	// In raw mode Ctrl-C is a key like any other.
	quitKeys = "qQ\x03"
)

// Screen redraws frames in place, at a terminal.
type Screen struct {
	in, out *os.File
	all     bool
	cooked  *term.State
	resized chan os.Signal

	mu     sync.Mutex
	frame  *Frame
	closed bool
}

// OpenScreen takes over a terminal until Close. It calls quit when q or Ctrl-C is
// pressed, if in is a terminal too.
func OpenScreen(in, out *os.File, all bool, quit func()) (*Screen, error) {
	s := &Screen{in: in, out: out, all: all, resized: make(chan os.Signal, 1)}
	// Outside the foreground process group, as under timeout(1), reading the terminal or setting its mode would stop this process.
	if group, err := unix.IoctlGetInt(int(in.Fd()), unix.TIOCGPGRP); err == nil && group == unix.Getpgrp() {
		if s.cooked, err = term.MakeRaw(int(in.Fd())); err != nil {
			return nil, fmt.Errorf("setting up the terminal: %w", err)
		}
		go func() {
			defer quit()
			for keys := make([]byte, 64); ; {
				if n, err := in.Read(keys); err != nil || bytes.ContainsAny(keys[:n], quitKeys) {
					return
				}
			}
		}()
	}
	if _, err := out.WriteString(enterScreen + home + "Measuring. q ends."); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	signal.Notify(s.resized, unix.SIGWINCH)
	go func() {
		for range s.resized {
			_ = s.Show(nil) // the next frame's Show returns the same error
		}
	}()
	return s, nil
}

// Show draws a frame; with nil, the last one again.
func (s *Screen) Show(f *Frame) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f != nil {
		s.frame = f
	}
	if s.closed || s.frame == nil {
		return nil
	}
	columns, rows, err := term.GetSize(int(s.out.Fd()))
	if err != nil || columns == 0 || rows == 0 {
		columns, rows = 80, 24
	}
	lines := fit(s.frame.sections(s.all), columns, rows)
	_, err = s.out.WriteString(home + clearLine + strings.Join(lines, "\r\n"+clearLine) + clearBelow)
	return err
}

// Close gives the terminal back, and leaves the last frame on it in full.
func (s *Screen) Close() error {
	signal.Stop(s.resized)
	close(s.resized)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	var restoring error
	if s.cooked != nil {
		restoring = term.Restore(int(s.in.Fd()), s.cooked)
	}
	text := leaveScreen
	if s.frame != nil {
		text += s.frame.Text(s.all)
	}
	_, err := s.out.WriteString(text)
	return errors.Join(restoring, err)
}

// fit shortens the longest sections until all have room, and cuts the lines.
func fit(sections []section, columns, rows int) []string {
	height := func(limit int) int {
		lines := len(sections) - 1
		for _, s := range sections {
			lines += min(len(s), limit)
		}
		return lines
	}
	limit := max(rows, 2)
	for limit > 2 && height(limit) > rows {
		limit--
	}
	sections = slices.Clone(sections)
	for i, s := range sections {
		if len(s) > limit {
			sections[i] = append(slices.Clone(s[:limit-1]), fmt.Sprintf("%9s(%d more lines)", "", len(s)-limit+1))
		}
	}
	lines := join(sections)
	return each(lines[:min(len(lines), rows)], func(line string) string { return cut(line, columns) })
}

func cut(line string, columns int) string {
	for i, r := range line {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns--
		}
		columns--
		if columns < 0 {
			return line[:i]
		}
	}
	return line
}
