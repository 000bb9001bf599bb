package metrics

import (
	"cmp"
	"path"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/record"
)

const (
	maxOwners    = 16384
	maxAncestors = 8
	maxName      = 256
	// minAgeForPID is the age from which a process may have series of its own, with its pid.
	minAgeForPID = 5 * time.Second
)

type process struct {
	pid     record.PID
	started record.Time
}

type owner struct {
	probe.Owner
	container string
	// declared is the service that the process's environment names.
	declared string
	// longLived is set once a census has found the process a second old, and byPID once it has
	// series of its own.
	longLived, byPID bool
}

func (m *Meter) owner(id probe.OwnerID) *owner {
	if o, known := m.owners.Get(id); known {
		return o
	}
	described, ok := m.source.Owner(id)
	if !ok {
		return nil
	}
	o := &owner{Owner: described, container: record.ContainerIn(described.Cgroups[1] + " " + described.Cgroups[0])}
	if o.PID != 0 {
		o.declared = sanitize(proc.Node{}.Service(o.PID))
	}
	m.owners.Add(id, o)
	return o
}

func sanitize(name string) string { return strings.ToValidUTF8(name[:min(len(name), maxName)], "") }

// Name sets a process's service to the one in its spans. It may be called from any goroutine.
func (m *Meter) Name(pid record.PID, started record.Time, service string) {
	// An SDK that is given no name makes one up.
	if service != "" && !strings.HasPrefix(service, "unknown_service") {
		m.named.Add(process{pid, started}, sanitize(service))
	}
}

func (m *Meter) serviceOf(o *owner) string {
	for ancestor, n := o, 0; ancestor != nil && ancestor.Cgroups == o.Cgroups && n < maxAncestors; ancestor, n = m.owner(ancestor.Ancestor), n+1 {
		named, _ := m.named.Get(process{ancestor.PID, ancestor.Started})
		if service := cmp.Or(named, ancestor.declared); service != "" {
			return service
		} else if ancestor.Ancestor == 0 {
			break
		}
	}
	if unit, ok := strings.CutSuffix(path.Base(o.Cgroups[0]), ".service"); ok && o.container == "" {
		template, _, _ := strings.Cut(unit, "@") // drop the instance, which may last for only one connection
		return template
	}
	return o.Executable
}

func (m *Meter) programOf(o *owner) program {
	p := program{service: m.serviceOf(o), executable: o.Executable, container: o.container}
	if o.byPID {
		p.pid = o.PID
	}
	return p
}

func (m *Meter) resourceOf(id probe.OwnerID) *resource {
	a := m.resolved[id]
	if a != nil {
		return a
	}
	a = m.seriesTable.overflow
	if id == probe.Node {
		a = m.seriesTable.node
	} else if o := m.owner(id); o != nil {
		a = m.seriesTable.resource(m.programOf(o), o.longLived)
	}
	m.resolved[id] = a
	return a
}

// notePresent keeps the program of a live process from being forgotten. It creates no resource.
func (m *Meter) notePresent(id probe.OwnerID, now record.Time) {
	if o := m.owner(id); o != nil {
		o.longLived = o.PID != 0 && now.Sub(o.Started) >= time.Second
		o.byPID = m.options.ByPID && o.longLived && now.Sub(o.Started) >= minAgeForPID
		if a := m.seriesTable.resources[m.programOf(o)]; a != nil {
			a.lastSeen = m.seriesTable.now
		}
	}
}
