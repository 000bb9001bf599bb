package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unique"

	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/present/compare"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/source"
	"github.com/underspan/underspan/internal/storage/store"
)

// MaxOperations is the most distinct pairs of service and span name that are read.
const MaxOperations = 50_000

// Side is some spans of a source.
type Side struct {
	Source source.Source
	Filter store.SpanFilter
}

// survey is all that is kept of a side's spans. Of their attributes it reads only Underspan's, and those in serviceOf.
type survey struct {
	Side
	source.Reading
	set          compare.Set
	first, last  int64
	all, entries tally
	services     map[string]*service
	business     map[string]*business
	// These count spans by the value of an attribute.
	joins, unexplained, missing counts
	// picks holds a random few of each operation's spans with a full verdict, whose stacks are compared.
	picks map[compare.Key][]ref
	// roots sums the impacts of each operation's verdicts by root cause.
	roots map[compare.Key]map[string]float64
}

type ref struct{ trace, span string }

type counts map[string]int

// tally sums some spans. Times are in milliseconds.
type tally struct {
	durations      []float64
	failed, joined int
	// passed counts the spans without any attribute from Underspan, and brief the brief verdicts.
	passed, brief int
	// ms sums the durations, and queued the time before the spans began. Verdicts explain both, and states only ms.
	ms, queued float64
	causes     costs[chain]
	culprits   costs[blame]
	verdicts   []verdict
}

type blame struct {
	culprit string
	chain
}

type verdict struct {
	start int64
	ms    float64
	cause unique.Handle[chain]
}

// cost sums the impacts of some verdicts, and keeps the worst verdict.
type cost struct {
	spans          int
	ms, confidence float64
	worst          ref
	worstMs        float64
	// example is the worst span with a full verdict, or else the worst span.
	example           ref
	exampleMs         float64
	resource, summary string
}

type costs[K comparable] map[K]*cost

type service struct {
	spans                     int
	hosts, versions, runtimes counts
}

type business struct {
	events, missed int
	causes         costs[chain]
}

func surveyOf(ctx context.Context, side Side, ignored [cause.States]bool) (s *survey, err error) {
	s = &survey{
		Side: side, set: compare.Set{Ignored: ignored}, first: math.MaxInt64, services: map[string]*service{}, business: map[string]*business{},
		joins: counts{}, unexplained: counts{}, missing: counts{}, picks: map[compare.Key][]ref{}, roots: map[compare.Key]map[string]float64{},
	}
	if s.Reading, err = side.Source.Spans(ctx, side.Filter, s.add); err != nil {
		return nil, err
	} else if s.set.Len() == 0 {
		return nil, s.nothing()
	}
	slices.Sort(s.all.durations)
	slices.Sort(s.entries.durations)
	return s, nil
}

func (s *survey) nothing() error {
	text := s.Source.Name() + " has no spans of any application"
	if chosen := describe(s.Filter); chosen != nil {
		text += " " + chosen.String()
	}
	if s.Invalid > 0 {
		text += fmt.Sprintf(", but for %d with no id or impossible times", s.Invalid)
	}
	return errors.New(strings.Join(append([]string{text}, s.Cuts...), "; "))
}

func text(attributes *structpb.Struct, key string) string {
	return attributes.GetFields()[key].GetStringValue()
}

func durationOf(span *pb.Span) float64 { return float64(span.DurationNano) / 1e6 }

func impactOf(span *pb.Span) float64 { return exact(store.ImpactMs(span)) }

// exact rounds to about a millionth, in binary. Sums of such numbers have no error, so a
// report does not depend on the order in which a source gives its spans.
func exact(n float64) float64 { return math.Round(n*(1<<20)) / (1 << 20) }

func (s *survey) add(span *pb.Span) error {
	s.set.Add(span)
	if s.set.Operations() > MaxOperations {
		return fmt.Errorf("it has over %d operations, which is the limit: if span names hold ids, choose a service or an operation", MaxOperations)
	}
	s.first, s.last = min(s.first, span.StartTimeUnixNano), max(s.last, span.StartTimeUnixNano+span.DurationNano)
	s.all.add(span)
	if span.Entry {
		s.entries.add(span)
	}
	s.joins[text(span.Attributes, attr.Join)]++
	s.unexplained.add(text(span.Attributes, attr.Unexplained))
	for group := range strings.SplitSeq(text(span.Attributes, attr.Missing), ",") {
		s.missing.add(strings.TrimSpace(group))
	}
	s.serviceOf(span)
	if key := (compare.Key{Service: span.Service, Name: span.Name}); impactOf(span) > 0 {
		if s.roots[key] == nil {
			s.roots[key] = map[string]float64{}
		}
		s.roots[key][span.Verdict.RootCause] += impactOf(span)
	}
	if b := span.Business; b != nil && !b.Inherited {
		if s.business[b.Event] == nil {
			s.business[b.Event] = &business{}
		}
		event := s.business[b.Event]
		event.events++
		if store.Missed(span) {
			event.missed++
		}
		event.causes.add(chainOf(span.Verdict), span)
	}
	if rows.IsFull(span) {
		s.pick(span)
	}
	return nil
}

func (c counts) add(key string) {
	if key != "" {
		c[key]++
	}
}

func (s *survey) serviceOf(span *pb.Span) {
	if s.services[span.Service] == nil {
		s.services[span.Service] = &service{hosts: counts{}, versions: counts{}, runtimes: counts{}}
	}
	v, about := s.services[span.Service], span.ResourceAttributes
	v.spans++
	v.hosts.add(span.Host)
	v.versions.add(text(about, "service.version"))
	v.runtimes.add(strings.TrimSpace(cmp.Or(text(about, "process.runtime.name"), text(about, "telemetry.sdk.language")) + " " + text(about, "process.runtime.version")))
}

// pick keeps the lowest span ids, which are random, so that the order of reading does not matter.
func (s *survey) pick(span *pb.Span) {
	const maxPicks = 50
	key := compare.Key{Service: span.Service, Name: span.Name}
	list, r := s.picks[key], ref{span.TraceId, span.SpanId}
	if at, _ := slices.BinarySearchFunc(list, r, ref.compare); at < maxPicks {
		s.picks[key] = slices.Insert(list[:min(len(list), maxPicks-1)], at, r)
	}
}

func (r ref) compare(o ref) int {
	return cmp.Or(cmp.Compare(r.span, o.span), cmp.Compare(r.trace, o.trace))
}

func (t *tally) add(span *pb.Span) {
	t.durations, t.ms = append(t.durations, durationOf(span)), t.ms+exact(durationOf(span))
	t.queued += exact(rows.QueuedMs(span))
	if span.Failed {
		t.failed++
	}
	switch {
	case rows.IsPassed(span):
		t.passed++
	case rows.IsBrief(span):
		t.brief++
		t.joined++
	case rows.HasStates(span):
		t.joined++
	}
	if v := span.Verdict; v != nil {
		c := chainOf(v)
		t.causes.add(c, span)
		if name := v.Culprit.GetName(); name != "" {
			t.culprits.add(blame{name, c}, span)
		}
		t.verdicts = append(t.verdicts, verdict{span.StartTimeUnixNano, impactOf(span), unique.Make(c)})
	}
}

// latency is the time of which the costs of causes are shares.
func (t *tally) latency() float64 { return t.ms + t.queued }

func (c *costs[K]) add(key K, span *pb.Span) {
	v := span.Verdict
	if v == nil {
		return
	} else if *c == nil {
		*c = costs[K]{}
	}
	if (*c)[key] == nil {
		(*c)[key] = &cost{worstMs: -1, exampleMs: -1}
	}
	sum, ms, r := (*c)[key], impactOf(span), ref{span.TraceId, span.SpanId}
	sum.spans, sum.ms, sum.confidence = sum.spans+1, sum.ms+ms, sum.confidence+exact(v.Confidence)
	if cmp.Or(cmp.Compare(ms, sum.worstMs), r.compare(sum.worst)) > 0 {
		sum.worst, sum.worstMs, sum.resource, sum.summary = r, ms, v.Resource, v.Summary
	}
	if rows.IsFull(span) && cmp.Or(cmp.Compare(ms, sum.exampleMs), r.compare(sum.example)) > 0 {
		sum.example, sum.exampleMs = r, ms
	} else if sum.exampleMs < 0 {
		sum.example = sum.worst
	}
}

// ranked has the costliest first.
func (c costs[K]) ranked() []K {
	return slices.SortedFunc(maps.Keys(c), func(a, b K) int {
		return cmp.Or(cmp.Compare(c[b].ms, c[a].ms), c[a].worst.compare(c[b].worst))
	})
}

// ranked has the commonest first.
func (c counts) ranked() []string {
	return slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Or(cmp.Compare(c[b], c[a]), cmp.Compare(a, b)) })
}

// counted gives the spans that are summed, and what they are called. A parent's verdict
// repeats its children's, so only entry spans are summed, unless only inner spans have verdicts.
func (s *survey) counted() (_ *tally, noun string) {
	if len(s.entries.verdicts) > 0 || len(s.all.verdicts) == 0 && len(s.entries.durations) > 0 {
		return &s.entries, "request"
	}
	return &s.all, "span"
}

func (t *tally) quantile(q float64) float64 {
	return t.durations[max(int(math.Ceil(q*float64(len(t.durations))-1e-9))-1, 0)]
}
