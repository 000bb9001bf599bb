package top

import (
	"encoding/json"
	"io"
	"time"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/causal/openwait"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
)

type object map[string]any

// put leaves out a zero value.
func put[T comparable](o object, key string, value T) {
	var zero T
	if value != zero {
		o[key] = value
	}
}

// each is never nil, so that an empty list is [] and not null.
func each[T, U any](list []T, convert func(T) U) []U {
	converted := make([]U, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// WriteJSON writes a frame as one line.
func (f *Frame) WriteJSON(w io.Writer) error {
	return json.NewEncoder(w).Encode(object{
		"time": f.End.UTC().Format(time.RFC3339Nano), "interval_ms": units.Milliseconds(f.Interval), "lost_records": f.Lost,
		"problems":   append([]openwait.Problem{}, f.Problems...),
		"deadlocks":  each(f.Deadlocks, func(ring []Link) []object { return each(ring, Link.object) }),
		"open_waits": each(f.Open, (*OpenWait).object),
		"processes":  each(f.Processes, (*Process).object),
	})
}

func (s *States) object() object {
	o := object{attr.Time[cause.Unattributed]: 0}
	for state, d := range s {
		put(o, attr.Time[state], units.Milliseconds(d))
	}
	return o
}

func (p *Process) object() object {
	o := p.States.object()
	o[attr.PID], o["name"], o["threads"] = p.PID, p.Name, each(p.Threads, (*Thread).object)
	return o
}

func (t *Thread) object() object {
	o := t.States.object()
	o[attr.TID], o[attr.ThreadName], o["idle"] = t.TID, t.Name, t.Idle
	if v := t.Verdict; v != nil {
		putChain(o, ran(t))
		o[attr.Impact], o[attr.Confidence], o[attr.Summary] = units.Milliseconds(v.Impact), v.Confidence, v.Summary
	}
	return o
}

func (w *OpenWait) object() object {
	o := object{"tids": w.TIDs, "folded": w.Folded, "deadlock": w.Rank <= openwait.BehindDeadlock, "links": each(w.Chain, Link.object)}
	own := w.Chain[0]
	o[attr.PID], o[attr.TID], o[attr.ThreadName], o["age_ms"] = own.Who.PID, own.Who.TID, own.Who.Name(), units.Milliseconds(own.Time)
	putChain(o, w.Chain)
	return o
}

func putChain(o object, chain []Link) {
	root := chain[len(chain)-1]
	o[attr.Chain] = each(chain, func(l Link) string { return l.Cause.String() })
	o[attr.Wait], o[attr.RootCause] = chain[0].Cause.String(), root.Cause.String()
	put(o, attr.Resource, root.Resource)
	var culprit record.Party
	for _, l := range chain {
		if l.Role != "" {
			culprit = l.Holder
		}
	}
	putCulprit(o, culprit)
}

func putCulprit(o object, culprit record.Party) {
	put(o, attr.CulpritPID, culprit.PID)
	put(o, attr.CulpritTID, culprit.TID)
	put(o, attr.CulpritName, culprit.Name())
}

func (l Link) object() object {
	o := object{attr.PID: l.Who.PID, attr.TID: l.Who.TID, attr.ThreadName: l.Who.Name(), attr.Cause: l.Cause.String()}
	if l.Open {
		o["age_ms"] = units.Milliseconds(l.Time)
	} else {
		o[attr.EdgeWeight] = units.Milliseconds(l.Time)
	}
	put(o, "age_at_least", l.AtLeast)
	put(o, attr.Syscall, l.Syscall)
	put(o, attr.Resource, l.Resource)
	put(o, "note", l.Note)
	putCulprit(o, l.Holder)
	return o
}
