package ptracer

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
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
	} else if program, err := elf.NewFile(file); err == nil {
		for _, segment := range program.Progs {
			if segment.Type == elf.PT_INTERP {
				name, _ := io.ReadAll(io.LimitReader(segment.Open(), pageSize))
				return string(bytes.TrimRight(name, "\x00"))
			}
		}
	}
	return ""
}
