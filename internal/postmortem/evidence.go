package postmortem

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/internal/compare"
	"github.com/underspan/underspan/internal/crossing"
	doc "github.com/underspan/underspan/internal/document"
	"github.com/underspan/underspan/internal/profile"
	"github.com/underspan/underspan/internal/source"
	"github.com/underspan/underspan/internal/store"
)

const flameWidth = 1080

func (r *report) evidence(ctx context.Context) error {
	r.Add(doc.Block{Heading: "Evidence"})
	causes := r.causes
	if len(causes) == 0 {
		causes = r.sum.causes.ranked() // unknown, if anything
	}
	if len(causes) == 0 {
		r.Add(doc.Block{Paragraph: doc.Line("No span has a verdict.")})
		return nil
	}
	var ids []string
	for _, name := range causes {
		ids = append(ids, r.sum.causes[name].worst.trace)
	}
	traces, err := r.Source.Traces(ctx, ids)
	if err != nil {
		return err
	}
	r.Add(doc.Block{Paragraph: doc.Line("The worst case of each cause. `underspan explain TRACE_ID` shows its whole trace, and with `--perfetto` its threads.")})
	unsampled := 0
	for _, name := range causes {
		worst := r.sum.causes[name].worst
		t := traces[worst.trace]
		at := slices.IndexFunc(t.Spans, func(s *pb.Span) bool { return s.SpanId == worst.span && s.Verdict != nil })
		if t.Truncated {
			r.gaps = append(r.gaps, doc.Line("Trace ", doc.Name(worst.trace), " has over ", number(store.MaxRows), " spans, waits or events, and only the first were read."))
		}
		if at < 0 {
			r.gaps = append(r.gaps, doc.Line("The worst case of ", name.text(), ", in trace ", doc.Name(worst.trace), ", could not be read again, and is not shown."))
			continue
		}
		r.exhibit(t, t.Spans[at])
		if !r.flame(t, r.waterfall(t, t.Spans[at])) {
			unsampled++
		}
	}
	if unsampled > 0 {
		r.gaps = append(r.gaps, doc.Line("The evidence has no flame graph for ", unsampled, " of ", plural(len(causes), "case"), ": no sampled stacks of those are among the kernel events that were read."))
	}
	return nil
}

func task(t *pb.Task) doc.Text {
	if t.GetPid() == 0 {
		return optional(t.GetName())
	} else if t.Name == "" {
		return doc.Line("pid ", t.Pid)
	}
	return doc.Line(doc.Name(t.Name), " (pid ", t.Pid, ")")
}

func (r *report) exhibit(t *store.Trace, span *pb.Span) {
	x := crossing.Explain(t.Spans, span)
	v := x.Verdict
	r.Add(doc.Block{Subheading: doc.Line(chainOf(span.Verdict).text(), ": ", operation(compare.Key{Service: span.Service, Name: span.Name}), " took ", duration(durationOf(span)))})
	if v.Summary != "" {
		r.Add(doc.Block{Paragraph: doc.Sentence(v.Summary)})
	}
	var facts []doc.Text
	fact := func(label string, parts ...any) {
		if value := doc.Line(parts...); len(value) > 0 {
			facts = append(facts, doc.Line(doc.Bold(label+":"), " ", value))
		}
	}
	fact("Chain", chainOf(v).text(), fmt.Sprintf(", with confidence %.2f", v.Confidence))
	if len(x.Hops) > 1 {
		var services []string
		for _, hop := range x.Hops {
			services = append(services, hop.Service)
		}
		fact("Across", some(services, arrow, mostRows))
	}
	if x.StoppedBecause != "" {
		fact("No further", doc.Sentence(x.StoppedBecause))
	}
	culprit := task(v.Culprit)
	if last := slices.IndexFunc(t.Spans, func(s *pb.Span) bool { return s.SpanId == x.Hops[len(x.Hops)-1].SpanId }); last >= 0 {
		if about := t.Spans[last].Attributes; text(about, attr.CulpritPod) != "" {
			culprit = doc.Line(culprit, " in pod ", doc.Name(text(about, attr.CulpritNamespace)+"/"+text(about, attr.CulpritPod)))
		} else if id := v.Culprit.GetContainer(); id != "" {
			culprit = doc.Line(culprit, " in container ", doc.Name(fmt.Sprintf("%.12s", id)))
		}
	}
	fact("Culprit", culprit)
	fact("Resource", optional(v.Resource))
	where := doc.Line(doc.Name(span.TraceId), ", at ", source.Format(span.StartTimeUnixNano))
	if span.Host != "" {
		where = doc.Line(where, " on ", doc.Name(span.Host))
	}
	fact("Trace", where)
	r.Add(doc.Block{List: facts})
}

// flame shows the stacks of the outermost spans that have any, since a parent's samples repeat its children's.
func (r *report) flame(t *store.Trace, under map[string]bool) bool {
	sampled, parents := map[string][]*pb.Event{}, map[string]string{}
	for _, e := range t.Events {
		if e.Kind == profile.SampleKind && under[e.SpanId] {
			sampled[e.SpanId] = append(sampled[e.SpanId], e)
		}
	}
	for _, s := range t.Spans {
		parents[s.SpanId] = s.ParentSpanId
	}
	var events []*pb.Event
	for _, id := range slices.Sorted(maps.Keys(sampled)) {
		up := parents[id]
		for hops := 0; under[up] && sampled[up] == nil && hops < len(parents); hops++ {
			up = parents[up]
		}
		if sampled[up] == nil {
			events = append(events, sampled[id]...)
		}
	}
	folded := profile.FromEvents(events)
	if len(folded) == 0 {
		return false
	}
	var svg strings.Builder
	_ = profile.Flame{Title: "Its stacks, on and off the CPU", Unit: "ms", Width: flameWidth}.Write(&svg, folded) // a Builder cannot fail
	table := doc.NewTable("Costliest stacks, innermost first", "#Time")
	for _, stack := range slices.SortedFunc(maps.Keys(folded), func(a, b string) int { return cmp.Or(cmp.Compare(folded[b], folded[a]), cmp.Compare(a, b)) })[:min(len(folded), 3)] {
		own, _, _ := strings.Cut(stack, ";"+profile.WokenBy)
		table.Row(innermost(strings.Split(own, ";")), duration(folded[stack]))
	}
	r.Add(doc.Block{SVG: svg.String()}, doc.Block{Table: table})
	return true
}

// innermost names the program's last few frames. The kernel's are much the same for any wait.
func innermost(frames []string) doc.Text {
	own := slices.DeleteFunc(slices.Clone(frames), func(frame string) bool { return strings.HasSuffix(frame, profile.Kernel) })
	if len(own) == 0 {
		own = slices.Clone(frames)
	}
	slices.Reverse(own)
	return some(own, " ← ", 5)
}
