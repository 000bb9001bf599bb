package liveprobe

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/fallback"
	"github.com/underspan/underspan/internal/kernel/probe"
)

// The estimated cost of one hit, by kind of probe. A program cannot time the trap that leads to it,
// which is most of the cost. These figures are from a virtual machine; bare metal is quicker.
const (
	instructionCost = 3 * time.Microsecond
	markerCost      = 1500 * time.Nanosecond
	kernelCost      = 300 * time.Nanosecond
	// foreignCost is the cost of a hit that the filter rejects, such as another process's.
	foreignCost = 100 * time.Nanosecond
)

// plan is one way to attach a probe.
type plan struct {
	// attached says what is timed, in full.
	attached string
	measures Measure
	notes    []string
	hitCost  time.Duration

	programs map[string]programType
	settings map[string]any
	layouts  []programsOperands
	operands []operand
	attach   func(*session) error
	// callers is nil unless calls may end outside their function.
	callers *callers
}

// programType is the type and the attach point with which a program is loaded.
type programType struct {
	kind   ebpf.ProgramType
	attach ebpf.AttachType
	to     string
}

// capture adds a layout of the arguments, and returns its index in the map layouts.
func (p *plan) capture(types []string, operands []operand, inGo bool) (int, error) {
	l, used, err := layout(types, operands, inGo)
	if len(types) == 0 || err != nil {
		return 0, err
	}
	p.layouts, p.operands = append(p.layouts, l), used
	return len(p.layouts) - 1, nil
}

// session is a plan that is loaded in the kernel. Nothing is pinned, so it ends with this process
// at the latest.
type session struct {
	*ebpf.Collection
	pid   int
	links []link.Link
	// cookies emulates attach cookies on kernels that lack them.
	cookies *fallback.Cookies
}

func (p *plan) open(pid int, r Request) (*session, error) {
	_ = rlimit.RemoveMemlock() // matters only before 5.11, where loading then fails
	spec, err := p.spec(pid, r)
	if err != nil {
		return nil, err
	}
	cookies := fallback.TakeCookies(spec)
	collection, err := ebpf.NewCollection(spec)
	if err != nil {
		return nil, err
	}
	s := &session{Collection: collection, pid: pid, cookies: cookies}
	for i, l := range p.layouts {
		err = errors.Join(err, s.Maps[programsMapLayouts].Put(uint32(i), l))
	}
	if err == nil {
		err = p.attach(s)
	}
	if err == nil {
		err = s.Variables[programsVarArmed].Set(true)
	}
	if err != nil {
		err = errors.Join(err, s.detach())
		s.Close()
		return nil, err
	}
	return s, nil
}

func (p *plan) spec(pid int, r Request) (*ebpf.CollectionSpec, error) {
	spec, err := loadPrograms()
	if err != nil {
		return nil, err
	}
	for name, program := range spec.Programs {
		if as, used := p.programs[name]; used {
			program.Type, program.AttachType, program.AttachTo = as.kind, as.attach, as.to
		} else {
			delete(spec.Programs, name)
		}
	}
	spec.Maps[programsMapLayouts].MaxEntries = uint32(max(1, len(p.layouts)))
	if len(p.layouts) == 0 {
		spec.Maps[programsMapCaptured].MaxEntries, spec.Maps[programsMapSamples].MaxEntries = 1, 1
	}
	namespace, err := probe.PIDNamespace()
	if err != nil {
		return nil, err
	}
	for _, settings := range []map[string]any{p.settings, {
		programsVarTargetPid: uint32(pid), programsVarCollectorPidNs: namespace,
		programsVarWantsArguments: len(p.layouts) > 0, programsVarTimesGaps: p.measures == Gaps, programsVarLongAbove: uint64(r.SpansAbove),
	}} {
		for name, value := range settings {
			if err := spec.Variables[name].Set(value); err != nil {
				return nil, fmt.Errorf("setting %s: %w", name, err)
			}
		}
	}
	return spec, nil
}

func (s *session) keep(l link.Link, err error) error {
	if err == nil {
		s.links = append(s.links, l)
	}
	return err
}

func (s *session) detach() error {
	links := s.links
	s.links = nil
	return errors.Join(s.Variables[programsVarArmed].Set(false), probe.CloseAll(links))
}

// explainRefusal explains a failure that every other kind of probe would meet too, or returns nil.
func explainRefusal(err error) error {
	if missing := probe.MissingCapabilities(); len(missing) > 0 {
		return fmt.Errorf("this process lacks %s: run it as root", strings.Join(missing, " and "))
	} else if probe.CheckBTF() != nil {
		return errors.New("the kernel's BTF cannot be read from /sys/kernel/btf/vmlinux: it takes CONFIG_DEBUG_INFO_BTF=y, and /sys mounted")
	} else if probe.LockedDown() {
		return errors.New("the kernel is locked down for confidentiality: boot with lockdown=integrity")
	} else if errors.Is(err, os.ErrPermission) && !probe.HasCapability(unix.CAP_SYS_ADMIN) {
		return fmt.Errorf("%w; this kernel may want CAP_SYS_ADMIN for it", err)
	}
	return nil
}
