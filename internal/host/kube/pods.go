package kube

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// maxDeleted bounds the deleted pods that can still be named.
const maxDeleted = 1024

type entry struct {
	*pod
	deleted time.Time
	// selected is set while the pod is a target, and wasSelected ever after.
	selected, wasSelected bool
}

// podTable has the node's pods, and its recently deleted ones.
type podTable struct {
	selectors []Selector
	entries   map[types.UID]*entry
	// The rest is derived by index.
	byUID, byContainer map[string]*entry
	addresses          map[netip.Addr]bool
	present, running   int
}

func (r *podTable) put(object *unstructured.Unstructured) {
	e := r.entries[object.GetUID()]
	if e == nil {
		e = &entry{}
		r.entries[object.GetUID()] = e
	}
	e.pod, e.deleted = podOf(object), time.Time{}
	e.selected = slices.ContainsFunc(r.selectors, func(s Selector) bool { return s.matches(e.pod) })
	e.wasSelected = e.wasSelected || e.selected
}

func (r *podTable) remove(uid types.UID, now time.Time) {
	if e := r.entries[uid]; e != nil && e.deleted.IsZero() {
		e.deleted, e.selected = now, false
	}
}

// index rebuilds the derived fields, and must be called after every change. A node has a few hundred pods at most.
func (r *podTable) index(now time.Time) {
	r.byUID, r.byContainer, r.addresses = map[string]*entry{}, map[string]*entry{}, map[netip.Addr]bool{}
	r.present, r.running = 0, 0
	latestFirst := slices.SortedFunc(maps.Keys(r.entries), func(a, b types.UID) int { return r.entries[b].deleted.Compare(r.entries[a].deleted) })
	for i, uid := range latestFirst { // the deleted come first, so a new mirror of a static pod wins
		e := r.entries[uid]
		if !e.deleted.IsZero() && (i >= maxDeleted || now.Sub(e.deleted) > retention) {
			delete(r.entries, uid)
			continue
		}
		r.byUID[e.uid] = e
		for id := range e.containers {
			r.byContainer[id] = e
		}
		if !e.deleted.IsZero() {
			continue
		}
		r.present++
		if e.running {
			r.running++
		}
		for _, address := range e.addresses {
			r.addresses[address] = true
		}
	}
}

// at returns the pod of a place, or nil. The outermost pod that this cluster knows counts, since a
// pod can name the groups below its own as it likes.
func (r *podTable) at(p place) *entry {
	for _, uid := range p.pods {
		if e := r.byUID[uid]; e != nil {
			return e
		}
	}
	return r.byContainer[p.container] // a cgroup namespace hides the name of the Collector's own pod
}
