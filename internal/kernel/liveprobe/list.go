package liveprobe

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/host/addrspace"
)

// List returns the probe points that match a pattern. A pattern is a spec in which * stands for any
// text, and whose name may match any part of a name. With no kind, it lists the process's functions
// and USDT probes. With an error it may still return the probe points of the files that could be
// read.
func List(pid int, pattern string) (specs []string, err error) {
	if len(pattern) > maxSpec {
		return nil, fmt.Errorf("a pattern has at most %d bytes", maxSpec)
	}
	word, rest, _ := strings.Cut(pattern, ":")
	kinds, path := []Kind{Kind(word)}, ""
	switch kinds[0] {
	case Uprobe:
		path, rest = cutPath(rest)
	case USDT:
		if parts := strings.Split(rest, ":"); len(parts) > 2 {
			path, rest = strings.Join(parts[:len(parts)-2], ":"), strings.Join(parts[len(parts)-2:], ":")
		}
	case Fentry, Kprobe, Tracepoint:
	default:
		kinds, rest = []Kind{Uprobe, USDT}, pattern
	}
	glob, err := regexp.Compile(strings.ReplaceAll(regexp.QuoteMeta(rest), `\*`, ".*"))
	if err != nil {
		return nil, fmt.Errorf("%q is no pattern: %w", pattern, err)
	}
	for _, kind := range kinds {
		// One error is enough: a file that cannot be read for one kind cannot for the other.
		err = cmp.Or(err, each(kind, pid, strings.TrimSuffix(path, "*"), func(s Spec) {
			name := strings.TrimPrefix(s.Group+":"+s.Name, ":")
			if s.Group == anyGroup { // its group is unknown, so any group in the pattern may match
				group, _, _ := strings.Cut(rest, ":")
				if strings.Contains(rest, ":") && group != syscallGroup {
					name = group + ":" + s.Name
				}
			}
			if glob.MatchString(name) {
				specs = append(specs, s.String())
			}
		}))
	}
	slices.Sort(specs)
	return slices.Compact(specs), err
}

func each(kind Kind, pid int, path string, visit func(Spec)) error {
	switch kind {
	case Tracepoint:
		all, err := tracepoints()
		for name, point := range all {
			visit(Spec{Kind: kind, Group: point.group, Name: name})
		}
		return err
	case Fentry, Kprobe:
		names, err := kernelFunctions()
		for _, name := range names {
			visit(Spec{Kind: kind, Name: name})
		}
		return err
	default:
		return eachInProcess(kind, pid, path, visit)
	}
}

func eachInProcess(kind Kind, pid int, path string, visit func(Spec)) error {
	process, err := addrspace.Open(pid)
	if err != nil {
		return err
	}
	defer process.Close()
	files, err := process.Named(path)
	for _, file := range files {
		if kind == USDT {
			markers, unread := markersOf(file)
			for _, m := range markers {
				visit(Spec{USDT, file.Path, m.Provider, m.Name})
			}
			err = errors.Join(err, unread)
			continue
		}
		functions, unread := file.Functions()
		for _, f := range functions {
			if !f.Indirect && !isCold(f.Name) {
				visit(Spec{Kind: Uprobe, Path: file.Path, Name: plainName(f.Name)})
			}
		}
		err = errors.Join(err, unread)
	}
	return err
}
