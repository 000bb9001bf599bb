package liveprobe

import (
	"errors"

	"github.com/cilium/ebpf"

	"github.com/underspan/underspan/internal/causal/probed"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// offerSpans lets the causal processor take the probe's long calls.
func (p *Probe) offerSpans() {
	spec, _ := ParseSpec(p.request.Probe) // Validate has checked it
	p.source = &probed.Source{PID: record.PID(p.pid), Name: spec.Name, Spec: p.plan.attached, Refresh: func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.session != nil {
			_ = p.takeLongCalls() // the next poll fails in the same way, and ends the probe
		}
	}}
	p.calls.Open(p.source)
}

// takeLongCalls empties the kernel's queue of long calls. The caller holds mu.
func (p *Probe) takeLongCalls() error {
	if p.source == nil {
		return nil
	}
	queue := p.session.Maps[programsMapLongCalls]
	for range queue.MaxEntries() {
		var c programsLongCall
		if err := queue.LookupAndDelete(nil, &c); errors.Is(err, ebpf.ErrKeyNotExist) {
			break
		} else if err != nil {
			return err
		}
		during := timeline.Interval{From: record.Time(c.Start), To: record.Time(c.End)}
		p.calls.Add(probed.Call{Interval: during, Source: p.source, TID: record.TID(c.Tid), Goroutine: record.Goroutine(c.Goroutine)})
	}
	var missed uint64
	err := p.session.Variables[programsVarLongCallMissed].Get(&missed)
	p.source.Miss(record.Time(missed))
	return err
}
