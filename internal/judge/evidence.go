package judge

import (
	"time"

	"github.com/underspan/underspan/internal/account"
	"github.com/underspan/underspan/internal/cause"
	"github.com/underspan/underspan/internal/record"
	"github.com/underspan/underspan/internal/timeline"
)

// maxTallied bounds the distinct keys of a tally; later ones are left out.
const maxTallied = 32

// tally finds the key with the most time.
type tally[K comparable] struct {
	keys  [maxTallied]K
	times [maxTallied]time.Duration
	n     int
}

func (t *tally[K]) add(key K, d time.Duration) {
	var zero K
	if key == zero {
		return
	}
	i := 0
	for i < t.n && t.keys[i] != key {
		i++
	}
	if i < maxTallied {
		t.keys[i], t.n = key, max(t.n, i+1)
		t.times[i] += d
	}
}

// top returns the zero key unless the winner and its kin have a quarter of a
// total: a name that stands for a sliver of the time would mislead.
func (t *tally[K]) top(total time.Duration, kin func(a, b K) bool) (key K) {
	var most, share time.Duration
	for i, d := range t.times[:t.n] {
		if d > most {
			key, most = t.keys[i], d
		}
	}
	for i, d := range t.times[:t.n] {
		if kin(t.keys[i], key) {
			share += d
		}
	}
	if share < total/4 {
		var zero K
		return zero
	}
	return key
}

func same[K comparable](a, b K) bool { return a == b }

// The workers of one program are one culprit.
func sameProgram(a, b record.Party) bool { return a.PID == b.PID && a.PID != 0 || a.Name() == b.Name() }

type object struct {
	kind record.ObjectKind
	id   record.Object
}

func gather(a *account.Account, wanted func(*account.Entry) bool) Evidence {
	var (
		ev      Evidence
		objects tally[object]
		parties tally[record.Party]
		traces  tally[[16]byte]
		during  timeline.Interval
	)
	for i := range a.Entries {
		e := &a.Entries[i]
		if !e.IsWait || !wanted(e) {
			continue
		}
		if ev.Count == 0 {
			during.From = e.From
		}
		ev.Count, ev.Time, during.To = ev.Count+1, ev.Time+e.Time, e.To
		if ev.Longest == nil || e.Time > ev.Longest.Time {
			ev.Longest = e
		}
		if e.Object != 0 {
			objects.add(object{e.Kind, e.Object}, e.Time)
		}
		parties.add(e.Culprit, e.Time)
		traces.add(e.Behind, e.Time)
	}
	if ev.Longest == nil {
		return ev
	}
	top := objects.top(ev.Time, func(x, y object) bool {
		return x == y || x.kind == record.Socket && a.Resource(x.kind, x.id) == a.Resource(y.kind, y.id)
	})
	ev.Resource, ev.Culprit, ev.CulpritTrace = a.Resource(top.kind, top.id), parties.top(ev.Time, sameProgram), traces.top(ev.Time, same)
	if p := a.Timeline.Process(ev.Culprit.PID, during.To); p != nil && ev.Culprit.PID != 0 && p.ActiveIn(during) {
		ev.CulpritContainer = p.Container
	}
	if state := ev.Longest.Cause.State(); state == cause.Disk || state == cause.Memory {
		if ev.Block = blocks(ev.Longest.Thread, during); ev.Resource == "" && ev.Block.Device != "" {
			ev.Resource = "/dev/" + ev.Block.Device
		}
	}
	return ev
}

func blocks(thread *timeline.Thread, during timeline.Interval) (sum Block) {
	list := thread.Blocks()
	var longest record.Block
	for i := list.Search(during.From); i < list.Len() && list.Time(i) <= during.To; i++ {
		b := record.Block{Record: list.At(i)}
		sum.Requests, sum.Bytes = sum.Requests+1, sum.Bytes+b.Bytes()
		if longest.Record == nil || b.Duration() > longest.Duration() {
			longest = b
		}
	}
	if longest.Record != nil {
		sum.Device = longest.Device()
	}
	return sum
}
