package liveprobe

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/host/addrspace"
	"github.com/underspan/underspan/internal/host/elffile"
)

// closers maps the last word of an event's name to the last words that its closing event may have.
var closers = map[string][]string{
	"entry": {"return", "exit"}, "enter": {"exit", "return", "leave"}, "begin": {"end"}, "start": {"done", "end", "finish", "stop"},
}

// closerOf finds the event that closes the named event, among those that exist.
func closerOf(name string, exists func(string) bool) (string, bool) {
	cut := strings.LastIndexAny(name, "_-") + 1
	for _, word := range closers[name[cut:]] {
		if exists(name[:cut] + word) {
			return name[:cut] + word, true
		}
	}
	return "", false
}

// markerSet holds the sites of one USDT probe (named), and all the sites in their file.
type markerSet struct {
	file       *addrspace.File
	named, all []elffile.Marker
}

func (m markerSet) called(provider, name string) markerSet {
	m.named = slices.DeleteFunc(slices.Clone(m.all), func(at elffile.Marker) bool {
		// DTrace and its manuals write a double underscore as a hyphen.
		return at.Provider != provider || at.Name != name && at.Name != strings.ReplaceAll(name, "-", "__")
	})
	return m
}

func markersOf(file *addrspace.File) ([]elffile.Marker, error) {
	o, err := file.Object()
	if err != nil {
		return nil, err
	}
	return o.Markers()
}

func findMarker(process *addrspace.Process, spec Spec) (markerSet, error) {
	files, err := process.Named(spec.Path)
	if err != nil {
		return markerSet{}, err
	}
	near, total := suggestions{wanted: spec.Name}, 0
	var unread []error
	for _, file := range files {
		all, err := markersOf(file)
		if err != nil {
			unread = append(unread, err)
		} else if m := (markerSet{file: file, all: all}).called(spec.Group, spec.Name); len(m.named) > 0 {
			return m, nil
		}
		for _, at := range all {
			near.consider(at.Name, Spec{Kind: USDT, Group: at.Provider, Name: at.Name}.String())
		}
		total += len(all)
	}
	advice := near.String()
	if total == 0 {
		advice = "it was built with none, so use a uprobe"
	}
	missing := fmt.Errorf("process %d has no USDT probe %q; %s", process.PID, spec.Group+":"+spec.Name, advice)
	return markerSet{}, errors.Join(append([]error{missing}, unread[:min(len(unread), 3)]...)...)
}

func (m markerSet) String() string {
	return Spec{USDT, m.file.Path, m.named[0].Provider, m.named[0].Name}.String()
}

// sites returns the uprobe sites of the probe. The kernel raises the semaphores, and lowers them
// again however this process ends.
func (m markerSet) sites(p *plan, types []string) (sites []site, err error) {
	if len(m.named) > maxSites {
		return nil, fmt.Errorf("%q has %d sites, over the limit of %d", m, len(m.named), maxSites)
	}
	o, _ := m.file.Object() // cannot fail: the file's markers have been read
	for _, marker := range m.named {
		var at site
		if at.offset, err = o.Offset(marker.Address); err == nil && marker.Semaphore != 0 {
			at.semaphore, err = o.Offset(marker.Semaphore)
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", m, err)
		}
		operands, err := markerOperands(runtime.GOARCH, marker.Arguments, types)
		if err != nil {
			return nil, err
		}
		number, err := p.capture(types, operands, false)
		if err != nil {
			return nil, err
		}
		at.cookie = uint64(number)
		sites = append(sites, at)
	}
	return sites, nil
}

// enabler returns the USDT probe, if any, that must be enabled too for this one to fire.
func (m markerSet) enabler() markerSet {
	if at := m.named[0]; at.Provider == "python" && at.Name == "function__entry" && strings.Contains(m.file.Path, "python3.11") {
		return m.called("python", "line")
	}
	return markerSet{}
}

func planMarker(process *addrspace.Process, spec Spec, r Request) (*plan, error) {
	opener, err := findMarker(process, spec)
	if err != nil {
		return nil, err
	}
	var closer markerSet
	if r.Until != "" {
		until, _ := ParseSpec(r.Until) // Validate has checked it
		if closer, err = findMarker(process, until); err != nil {
			return nil, err
		}
	} else if name, ok := closerOf(opener.named[0].Name, func(name string) bool { return len(opener.called(spec.Group, name).named) > 0 }); ok {
		closer = opener.called(spec.Group, name)
	}
	p := &plan{
		attached: opener.String(), measures: Gaps, hitCost: markerCost,
		programs: map[string]programType{programsProgOnMarker: asUprobe(), programsProgOnClose: asUprobe()},
	}
	opening, err := opener.sites(p, r.Arguments)
	var closing []site
	if err == nil && closer.file != nil {
		p.attached, p.measures = p.attached+" until "+closer.String(), Pairs
		closing, err = closer.sites(p, nil)
	}
	var enabling []site
	if enabler := opener.enabler(); err == nil && len(enabler.named) > 0 {
		p.programs[programsProgOnEnabler] = asUprobe()
		p.notes = append(p.notes, "CPython 3.11 fires this only while its line probe is on too, which slows each line of Python")
		enabling, err = enabler.sites(p, nil)
	}
	p.attach = func(s *session) error {
		return errors.Join(s.uprobes(programsProgOnMarker, opener.file, opening), s.uprobes(programsProgOnClose, closer.file, closing),
			s.uprobes(programsProgOnEnabler, opener.file, enabling))
	}
	return p, err
}
