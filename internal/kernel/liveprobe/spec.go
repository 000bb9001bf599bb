package liveprobe

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a type of probe.
type Kind string

// The kinds.
const (
	Uprobe     Kind = "uprobe"
	USDT       Kind = "usdt"
	Fentry     Kind = "fentry"
	Kprobe     Kind = "kprobe"
	Tracepoint Kind = "tracepoint"
)

const (
	forms   = "uprobe:[PATH:]SYMBOL, usdt:[PATH:]PROVIDER:NAME, fentry:FUNC, kprobe:FUNC or tracepoint:GROUP:NAME"
	maxSpec = 4096
)

// Spec names what to probe. Group is a tracepoint's group, or a USDT provider.
type Spec struct {
	Kind              Kind
	Path, Group, Name string
}

// ParseSpec reads one of the five forms.
func ParseSpec(text string) (Spec, error) {
	if len(text) > maxSpec {
		return Spec{}, fmt.Errorf("a probe's name has at most %d bytes", maxSpec)
	}
	kind, rest, _ := strings.Cut(text, ":")
	s, parts := Spec{Kind: Kind(kind)}, strings.Split(rest, ":")
	switch n := len(parts); {
	case s.Kind == Uprobe:
		s.Path, s.Name = cutPath(rest)
	case slices.Contains(parts, ""):
	case s.Kind == USDT && n >= 2:
		s.Path, s.Group, s.Name = strings.Join(parts[:n-2], ":"), parts[n-2], parts[n-1]
	case s.Kind == Tracepoint && n == 2:
		s.Group, s.Name = parts[0], parts[1]
	case (s.Kind == Fentry || s.Kind == Kprobe) && n == 1:
		s.Name = rest
	}
	if s.Name == "" {
		return Spec{}, fmt.Errorf("%q is no probe: give %s", text, forms)
	}
	return s, nil
}

// cutPath splits PATH:SYMBOL at the first single colon, since C++ and Rust names contain "::". A
// colon after a bracket is part of a name too.
func cutPath(text string) (path, name string) {
	masked := strings.ReplaceAll(text, "::", "..")
	if at := strings.IndexAny(masked, ":[<"); at > 0 && masked[at] == ':' {
		return text[:at], text[at+1:]
	}
	return "", text
}

func (s Spec) String() string {
	return strings.Join(slices.DeleteFunc([]string{string(s.Kind), s.Path, s.Group, s.Name}, func(part string) bool { return part == "" }), ":")
}
