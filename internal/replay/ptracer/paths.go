package ptracer

import (
	"path/filepath"
	"slices"
	"strings"
)

// Class says where a file's bytes come from.
type Class uint8

// The classes.
const (
	Ordinary Class = iota // saved, and put back
	Pseudo                // made up by the kernel at each read: /proc and /sys
	Entropy
	Own    // about the process itself, or the same on every machine: left to the kernel
	Device // cannot be replayed
)

// Classify returns the class of an absolute path. Any other name, such as a pipe's link, is Own.
func Classify(path string) Class {
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "/memfd:") {
		return Own
	}
	if !strings.Contains(path, "/proc") && !strings.Contains(path, "/sys") && !strings.Contains(path, "/dev") {
		return Ordinary
	}
	parts := append(strings.Split(filepath.Clean(path), "/")[1:], "", "", "")
	switch parts[0] {
	case "sys":
		return Pseudo
	case "proc":
		switch parts[2] {
		case "fd", "fdinfo", "maps", "smaps", "map_files", "exe", "cwd", "root", "task", "ns", "mem", "auxv",
			"environ", "pagemap":
			return Own
		}
		return Pseudo
	case "dev":
		switch parts[1] {
		case "shm":
			return Ordinary
		case "random", "urandom":
			return Entropy
		case "", "null", "zero", "full", "fd", "stdin", "stdout", "stderr", "ptmx", "pts":
			return Own
		}
		return Device
	}
	return Ordinary
}

// Matches says whether a path or a directory above it fits a glob. A glob that does not start with
// a slash may begin at any depth, and ** stands for any number of names.
func Matches(glob, path string) bool {
	if !strings.HasPrefix(glob, "/") {
		glob = "**/" + glob
	}
	return matches(names(glob), names(path))
}

func names(path string) []string {
	return strings.FieldsFunc(filepath.Clean(path), func(r rune) bool { return r == '/' })
}

func matches(globs, names []string) bool {
	// fits[i] says whether the globs so far fit the first i names.
	fits := make([]bool, len(names)+1)
	fits[0] = true
	for _, glob := range globs {
		next := make([]bool, len(fits))
		for i := range next {
			if glob == "**" {
				next[i] = fits[i] || i > 0 && next[i-1]
			} else if i > 0 && fits[i-1] {
				next[i], _ = filepath.Match(glob, names[i-1])
			}
		}
		fits = next
	}
	return slices.Contains(fits, true)
}
