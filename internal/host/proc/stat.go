package proc

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Fields of a stat file, as proc(5) numbers them.
const (
	StatState      = 3
	StatStartStack = 28
)

// StatField returns a field that follows the name in a stat file, or nothing if the text ends
// before that field. It does not allocate.
func StatField(stat []byte, number int) (field []byte) {
	// The name may itself hold spaces and parentheses.
	end := bytes.LastIndex(stat, []byte(") "))
	if end < 0 {
		return nil
	}
	rest := stat[end+2:]
	for range number - StatState + 1 {
		field, rest, _ = bytes.Cut(rest, []byte(" "))
	}
	return field
}

// SchedStat says how long a thread has run, and how long it has waited for a CPU. Both are 0
// if the kernel does not say. dir is the thread's directory in /proc.
func SchedStat(dir string) (ran, queued time.Duration) {
	text, _ := os.ReadFile(filepath.Join(dir, "schedstat"))
	_, _ = fmt.Sscan(string(text), &ran, &queued)
	return ran, queued
}
