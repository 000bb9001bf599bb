package otlpform

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/profile"
)

// Profiles builds one batch, with its dictionary. pdata's own helpers would search the dictionary from end to end for each entry.
type Profiles struct {
	pprofile.Profiles
	texts, locations, stacks map[string]int32
	attributes               map[[2]string]int32
}

// NewProfiles returns an empty batch.
func NewProfiles() *Profiles {
	p := &Profiles{pprofile.NewProfiles(), map[string]int32{}, map[string]int32{}, map[string]int32{}, map[[2]string]int32{}}
	// The first entry of each table stands for none.
	d := p.Dictionary()
	p.text("")
	d.MappingTable().AppendEmpty()
	d.LocationTable().AppendEmpty()
	d.FunctionTable().AppendEmpty()
	d.LinkTable().AppendEmpty()
	d.AttributeTable().AppendEmpty()
	d.StackTable().AppendEmpty()
	return p
}

// Resource adds a resource, and returns it with the scope of its profiles.
func (p *Profiles) Resource() (pcommon.Resource, pprofile.ScopeProfiles) {
	resource := p.ResourceProfiles().AppendEmpty()
	scope := resource.ScopeProfiles().AppendEmpty()
	scope.Scope().SetName(attr.ProfileScope)
	return resource.Resource(), scope
}

// Link adds a span to the dictionary, for Append.
func (p *Profiles) Link(trace pcommon.TraceID, span pcommon.SpanID) int32 {
	link := p.Dictionary().LinkTable().AppendEmpty()
	link.SetTraceID(trace)
	link.SetSpanID(span)
	return int32(p.Dictionary().LinkTable().Len() - 1)
}

// Append adds a profile for each kind among some samples. link is 0 for no span.
func (p *Profiles) Append(to pprofile.ScopeProfiles, from *profile.Profile, link int32) {
	lists := map[profile.Kind]pprofile.SampleSlice{}
	for _, s := range from.Samples {
		if _, begun := lists[s.Kind]; !begun {
			lists[s.Kind] = p.begin(to.Profiles().AppendEmpty(), from, s.Kind)
		}
		sample := lists[s.Kind].AppendEmpty()
		sample.SetStackIndex(p.stack(s.Stack))
		sample.SetLinkIndex(link)
		sample.Values().Append(s.Value)
		for _, pair := range [][2]string{{"thread.name", s.Thread}, {attr.Cause, s.CauseName()}, {attr.WakerStack, strings.Join(s.Waker, ";")}} {
			if pair[1] != "" {
				sample.AttributeIndices().Append(p.attribute(pair))
			}
		}
	}
}

func (p *Profiles) begin(out pprofile.Profile, from *profile.Profile, kind profile.Kind) pprofile.SampleSlice {
	var id pprofile.ProfileID
	_, _ = rand.Read(id[:]) // never fails
	out.SetProfileID(id)
	out.SetTime(pcommon.NewTimestampFromTime(from.Start))
	out.SetDurationNano(uint64(from.Duration))
	measure, unit := kind.Type()
	out.SampleType().SetTypeStrindex(p.text(measure))
	out.SampleType().SetUnitStrindex(p.text(unit))
	out.SampleType().CopyTo(out.PeriodType())
	if kind == profile.CPU {
		out.SetPeriod(int64(from.Period))
	}
	return out.Samples()
}

func intern[K comparable](known map[K]int32, key K, add func() int) int32 {
	i, ok := known[key]
	if !ok {
		i = int32(add() - 1)
		known[key] = i
	}
	return i
}

func (p *Profiles) text(s string) int32 {
	table := p.Dictionary().StringTable()
	return intern(p.texts, s, func() int {
		table.Append(s)
		return table.Len()
	})
}

func (p *Profiles) attribute(pair [2]string) int32 {
	table := p.Dictionary().AttributeTable()
	return intern(p.attributes, pair, func() int {
		a := table.AppendEmpty()
		a.SetKeyStrindex(p.text(pair[0]))
		a.Value().SetStr(pair[1])
		return table.Len()
	})
}

func (p *Profiles) location(name string) int32 {
	d := p.Dictionary()
	return intern(p.locations, name, func() int {
		function, inKernel := strings.CutSuffix(name, profile.Kernel)
		d.FunctionTable().AppendEmpty().SetNameStrindex(p.text(function))
		location := d.LocationTable().AppendEmpty()
		location.Lines().AppendEmpty().SetFunctionIndex(int32(d.FunctionTable().Len() - 1))
		if inKernel {
			location.AttributeIndices().Append(p.attribute([2]string{"profile.frame.type", "kernel"}))
		}
		return d.LocationTable().Len()
	})
}

func (p *Profiles) stack(names []string) int32 {
	locations, key := make([]int32, 0, len(names)), make([]byte, 0, 4*len(names))
	for _, name := range slices.Backward(names) {
		i := p.location(name)
		locations, key = append(locations, i), binary.LittleEndian.AppendUint32(key, uint32(i))
	}
	table := p.Dictionary().StackTable()
	return intern(p.stacks, string(key), func() int {
		table.AppendEmpty().LocationIndices().FromRaw(locations)
		return table.Len()
	})
}
