package delivery

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// packer gives each span a request. A trace stays together if a request can hold it, and
// failing that, an application's span stays with its child spans.
type packer struct {
	capacity size
	// request is the request being filled, counted from 1, and used is its size so far.
	request   int
	used      size
	weighings int
}

// pack returns the spans of each request, in the order that they had.
func pack(spans []*span, capacity size) [][]*span {
	p := packer{capacity: capacity, request: 1}
	for _, trace := range groupBy(spans, func(s *span) pcommon.TraceID { return s.TraceID() }) {
		if p.place(trace) {
			continue
		}
		for _, family := range groupBy(trace, func(s *span) *span { return s.owner }) {
			if p.place(family) {
				continue
			}
			for i := range family {
				if alone := family[i : i+1]; !p.place(alone) {
					p.placeOversize(alone)
				}
			}
		}
	}
	return groupBy(spans, func(s *span) int { return s.request })
}

// place puts spans into the current request or else a new one, and reports whether either holds them.
func (p *packer) place(spans []*span) bool {
	if !p.capacity.holds(p.used.plus(p.weigh(spans, p.request))) {
		if !p.capacity.holds(p.weigh(spans, p.request+1)) {
			return false
		}
		p.beginRequest()
	}
	p.put(spans)
	return true
}

// placeOversize sends a span alone and as it came, which is no more than a stock collector sends.
func (p *packer) placeOversize(alone []*span) {
	alone[0].bare = !alone[0].scope.isChild && alone[0].size.added > 0
	p.beginRequest()
	p.put(alone)
}

func (p *packer) beginRequest() {
	if p.used != (size{}) {
		p.request, p.used = p.request+1, size{}
	}
}

func (p *packer) put(spans []*span) {
	p.used = p.used.plus(p.weigh(spans, p.request))
	for _, s := range spans {
		s.request, s.scope.request, s.scope.resource.request = p.request, p.request, p.request
	}
}

// weigh returns what spans would add to a request, with the headers that it lacks.
func (p *packer) weigh(spans []*span, request int) (total size) {
	p.weighings++
	for _, s := range spans {
		total = total.plus(s.size)
		for _, h := range [...]*header{&s.scope.header, &s.scope.resource.header} {
			if h.request != request && h.weighing != p.weighings {
				h.weighing = p.weighings
				total = total.plus(h.size)
			}
		}
	}
	return total
}

// groupBy keeps the order in which groups, and the spans of each, first appear.
func groupBy[K comparable](spans []*span, keyOf func(*span) K) (groups [][]*span) {
	index := map[K]int{}
	for _, s := range spans {
		i, seen := index[keyOf(s)]
		if !seen {
			i = len(groups)
			index[keyOf(s)], groups = i, append(groups, nil)
		}
		groups[i] = append(groups[i], s)
	}
	return groups
}

// assemble copies spans, which are in their batch's order, into a request. Moving them would leave
// nothing to a receiver or connector that tries a refused batch again.
func assemble(spans []*span) ptrace.Traces {
	request := ptrace.NewTraces()
	var (
		last       *scope
		toResource ptrace.ResourceSpans
		toScope    ptrace.ScopeSpans
	)
	for _, s := range spans {
		if last == nil || last.resource != s.scope.resource {
			toResource = request.ResourceSpans().AppendEmpty()
			copyResourceHeader(s.scope.resource.ResourceSpans, toResource)
		}
		if last != s.scope {
			last, toScope = s.scope, toResource.ScopeSpans().AppendEmpty()
			copyScopeHeader(s.scope.ScopeSpans, toScope)
		}
		to := toScope.Spans().AppendEmpty()
		s.CopyTo(to)
		if s.bare {
			to.Attributes().RemoveIf(isAdded)
		}
	}
	return request
}
