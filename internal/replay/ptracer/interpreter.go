package ptracer

import (
	"bytes"
	"os"

	"github.com/underspan/underspan/internal/host/elffile"
)

// Interpreter returns the path that the kernel runs a program with, if any.
func Interpreter(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := file.ReadAt(head, 0)
	if line, ok := bytes.CutPrefix(head[:n], []byte("#!")); ok {
		line, _, _ = bytes.Cut(line, []byte("\n"))
		if words := bytes.Fields(line); len(words) > 0 {
			return string(words[0])
		}
		return ""
	}
	return elffile.Interpreter(file)
}
