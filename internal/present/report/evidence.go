package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/present/compare"
	"github.com/underspan/underspan/internal/present/crossnode"
	doc "github.com/underspan/underspan/internal/present/document"
	spantext "github.com/underspan/underspan/internal/present/terminal"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/source"
	"github.com/underspan/underspan/internal/storage/store"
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
		ids = append(ids, r.sum.causes[name].example.trace)
	}
	traces, err := r.Source.Traces(ctx, ids)
	if err != nil {
		return err
	}
	r.Add(doc.Block{Paragraph: doc.Line("The worst case of each cause. `underspan explain TRACE_ID` shows its whole trace, and with `--perfetto` its threads.")})
	unsampled := 0
	for _, name := range causes {
		worst := r.sum.causes[name].example
		t := traces[worst.trace]
		at := slices.IndexFunc(t.Spans, func(s *pb.Span) bool { return s.SpanId == worst.span && s.Verdict != nil })
		if t.Truncated {
			r.gaps = append(r.gaps, doc.Line("Trace ", doc.Name(worst.trace), " has over ", number(store.MaxRows), " spans, waits or events, and only the first were read."))
		}
		if at < 0 {
			r.gaps = append(r.gaps, doc.Line("The worst case of ", name.text(), ", in trace ", doc.Name(worst.trace), ", could not be read again, and is not shown."))
			continue
		}
		if worst != r.sum.causes[name].worst {
			r.gaps = append(r.gaps, doc.Line("The worst case of ", name.text(), " has only a brief verdict, so the evidence is that of the worst with a full one."))
		}
		r.worstCase(t, t.Spans[at])
		if !r.flame(t, r.waterfall(t, t.Spans[at])) {
			unsampled++
		}
	}
	if unsampled > 0 {
		r.gaps = append(r.gaps, doc.Line("The evidence has no flame graph for ", unsampled, " of ", units.Plural(len(causes), "case"), ": no sampled stacks of those are among the kernel events that were read."))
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

func (r *report) worstCase(t *store.Trace, span *pb.Span) {
	x := crossnode.Explain(t.Spans, span)
	v := x.Verdict
	heading := doc.Line(chainOf(span.Verdict).text(), ": ", operation(compare.Key{Service: span.Service, Name: span.Name}), " took ", units.Readable(durationOf(span)))
	if queued := rows.QueuedMs(span); queued > 0 {
		heading = doc.Line(heading, ", after ", units.Readable(queued), " in a queue")
	}
	r.Add(doc.Block{Subheading: heading})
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
		fact("Across", some(services, arrow, maxRows))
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
	var stack []string
	for _, frame := range span.Attributes.GetFields()[attr.Stack].GetListValue().GetValues() {
		stack = append(stack, frame.GetStringValue())
	}
	fact("Stack", innermost(stack))
	where := doc.Line(doc.Name(span.TraceId), ", at ", source.Format(span.StartTimeUnixNano))
	if span.Host != "" {
		where = doc.Line(where, " on ", doc.Name(span.Host))
	}
	fact("Trace", where)
	if rows.IsBrief(span) {
		fact("Brief", spantext.BriefMeaning)
	}
	r.Add(doc.Block{List: facts})
}

// flame shows the stacks of some of a trace's spans, if they have any.
func (r *report) flame(t *store.Trace, under map[string]bool) bool {
	spans := slices.DeleteFunc(slices.Clone(t.Spans), func(s *pb.Span) bool { return !under[s.SpanId] })
	folded := profile.Fold(profile.FromTrace(spans, t.Events).Samples, 1e6)
	if len(folded) == 0 {
		return false
	}
	table := doc.NewTable("Costliest stacks, innermost first", "#Time")
	for _, stack := range slices.SortedFunc(maps.Keys(folded), func(a, b string) int { return cmp.Or(cmp.Compare(folded[b], folded[a]), cmp.Compare(a, b)) })[:min(len(folded), 3)] {
		own, _, _ := strings.Cut(stack, ";"+profile.WokenBy)
		table.Row(innermost(strings.Split(own, ";")), units.Readable(folded[stack]))
	}
	trim(folded)
	var svg strings.Builder
	_ = profile.Flame{Title: "Its stacks, on and off the CPU", Unit: "ms", Width: flameWidth}.Write(&svg, folded) // a Builder cannot fail
	r.Add(doc.Block{SVG: svg.String()}, doc.Block{Table: table})
	return true
}

// trim gives the time of frames that have under a fiftieth of all to their callers. A page cannot
// zoom, and one rare deep stack would make the graph tall.
func trim(sides ...profile.Folded) {
	under, total := map[string]float64{}, 0.0
	for _, f := range sides {
		for _, stack := range slices.Sorted(maps.Keys(f)) {
			for end, c := range stack + ";" {
				if c == ';' {
					under[stack[:end]] += f[stack]
				}
			}
			total += f[stack]
		}
	}
	for _, f := range sides {
		for _, stack := range slices.Sorted(maps.Keys(f)) {
			kept := stack
			for under[kept] < total/50 && strings.Contains(kept, ";") {
				kept = kept[:strings.LastIndexByte(kept, ';')]
			}
			if kept != stack {
				f[kept] += f[stack]
				delete(f, stack)
			}
		}
	}
}

func innermost(frames []string) doc.Text { return some(spantext.Innermost(frames), " ← ", 5) }
