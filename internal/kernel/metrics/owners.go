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
	maxOwners = 16384
	maxElders = 8
	maxName   = 256
	// A process of this age is there to stay, and may have its pid in its series.
	lasting = 5 * time.Second
)

type process struct {
	pid     record.PID
	started record.Time
}

type owner struct {
	probe.Owner
	container string
	// declared is the service that its environment names.
	declared string
	// lasts is set once a census has found it.
	lasts, numbered bool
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
		o.declared = tidy(proc.Node{}.Service(o.PID))
	}
	m.owners.Add(id, o)
	return o
}

func tidy(name string) string { return strings.ToValidUTF8(name[:min(len(name), maxName)], "") }

// Name gives a process the service that its spans have. It may be called from any goroutine.
func (m *Meter) Name(pid record.PID, started record.Time, service string) {
	// An SDK that is given no name makes one up.
	if service != "" && !strings.HasPrefix(service, "unknown_service") {
		m.named.Add(process{pid, started}, tidy(service))
	}
}

func (m *Meter) serviceOf(o *owner) string {
	for elder, n := o, 0; elder != nil && elder.Cgroups == o.Cgroups && n < maxElders; elder, n = m.owner(elder.Elder), n+1 {
		named, _ := m.named.Get(process{elder.PID, elder.Started})
		if service := cmp.Or(named, elder.declared); service != "" {
			return service
		} else if elder.Elder == 0 {
			break
		}
	}
	if unit, ok := strings.CutSuffix(path.Base(o.Cgroups[0]), ".service"); ok && o.container == "" {
		template, _, _ := strings.Cut(unit, "@") // an instance may last for one connection
		return template
	}
	return o.Executable
}

func (m *Meter) programOf(o *owner) program {
	p := program{service: m.serviceOf(o), executable: o.Executable, container: o.container}
	if o.numbered {
		p.pid = o.PID
	}
	return p
}

func (m *Meter) accountOf(id probe.OwnerID) *account {
	a := m.resolved[id]
	if a != nil {
		return a
	}
	if a = m.ledger.overflow; id == probe.Node {
		a = m.ledger.node
	} else if o := m.owner(id); o != nil {
		a = m.ledger.account(m.programOf(o), o.lasts)
	}
	m.resolved[id] = a
	return a
}

// notePresent keeps the program of a living process from being forgotten, and opens no account.
func (m *Meter) notePresent(id probe.OwnerID, now record.Time) {
	if o := m.owner(id); o != nil {
		o.lasts = o.PID != 0 && now.Sub(o.Started) >= time.Second
		o.numbered = m.options.ByPID && o.lasts && now.Sub(o.Started) >= lasting
		if a := m.ledger.accounts[m.programOf(o)]; a != nil {
			a.heard = m.ledger.now
		}
	}
}
