// Package comparetest makes spans whose truth is known, in each form that the causal processor gives them.
package comparetest

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/storage/rows"
)

// OneIn is the number of traces of which one is in the sample.
const OneIn = 64

// Work is the milliseconds that a request spends on each cause.
type Work map[cause.Cause]float64

// Explained returns requests a millisecond apart, each with its states and a verdict on its largest cause.
// The culprit of a lock.file verdict is named "backup".
func Explained(r *rand.Rand, start int64, count int, work func(n int) Work) (list []*pb.Span) {
	for n := range count {
		attributes := map[string]any{attr.Join: "thread", attr.PID: 10, attr.Host: "node-1", attr.Confidence: 0.9, attr.Time[cause.Unattributed]: 0.0}
		w, root, duration := work(n), cause.Unknown, 0.0
		for c := range cause.Cause(cause.Causes) {
			if w[c] > 0 {
				attributes[attr.Time[c.State()]], duration = w[c], duration+w[c]
			}
			if w[c] > w[root] {
				root = c
			}
		}
		attributes[attr.RootCause], attributes[attr.Chain], attributes[attr.Impact] = root.String(), []any{root.String()}, w[root]
		attributes[attr.Summary] = "in full"
		if root == cause.LockFile {
			attributes[attr.CulpritName] = "backup"
		}
		fields, _ := structpb.NewStruct(attributes) // it takes every type that is used here
		list = append(list, rows.RestateSpan(&pb.Span{
			TraceId: fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64()), SpanId: fmt.Sprintf("%016x", r.Uint64()), Service: "shop", Name: "pay", Host: "node-1",
			Entry: true, StartTimeUnixNano: start + int64(n)*1e6 + r.Int64N(1e6), DurationNano: int64(duration * 1e6), Attributes: fields,
		}))
	}
	return list
}

// Collector models which attributes the causal processor leaves out of healthy spans and brief verdicts.
type Collector struct {
	// UsualMs is the operation's baseline, and Learning the number of spans that come before it has a baseline.
	UsualMs  float64
	Learning int
	// BriefUnderMs is the duration under which a verdict is brief.
	BriefUnderMs float64
}

// Thin returns explained spans as the collector would have sent them on its default config.
func (c Collector) Thin(r *rand.Rand, spans []*pb.Span) (list []*pb.Span) {
	for n, full := range spans {
		ms, sampled, fields := float64(full.DurationNano)/1e6, r.IntN(OneIn) == 0, map[string]*structpb.Value{}
		keep := func(keys ...string) {
			if sampled {
				keys = slices.Concat(keys, attr.Time[:], []string{attr.Join, attr.Confidence, attr.PID})
				fields[attr.Sample] = structpb.NewNumberValue(OneIn)
			}
			for _, key := range keys {
				if value, ok := full.Attributes.Fields[key]; ok {
					fields[key] = value
				}
			}
		}
		switch slow := ms >= min(100, max(1.5*c.UsualMs, c.UsualMs+10)); {
		case n < c.Learning || slow && ms >= c.BriefUnderMs:
			fields = full.Attributes.Fields
		case slow:
			keep(attr.Join, attr.Confidence, attr.RootCause, attr.Chain, attr.Impact, attr.CulpritName)
			fields[attr.Brief] = structpb.NewBoolValue(true)
		default:
			keep()
		}
		list = append(list, rows.RestateSpan(&pb.Span{
			TraceId: full.TraceId, SpanId: full.SpanId, Service: full.Service, Name: full.Name, Host: full.Host, Entry: full.Entry,
			StartTimeUnixNano: full.StartTimeUnixNano, DurationNano: full.DurationNano, Attributes: &structpb.Struct{Fields: fields},
		}))
	}
	return list
}
