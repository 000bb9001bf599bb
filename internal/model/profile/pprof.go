package profile

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	pprof "github.com/google/pprof/profile"
)

// WritePprof writes the samples as gzipped pprof of one sample type. A waker's stack becomes a
// label, not frames, so that each function's self time stays correct.
func (p *Profile) WritePprof(w io.Writer, measure, unit string) error {
	mapping := &pprof.Mapping{ID: 1, HasFunctions: true}
	out := &pprof.Profile{
		SampleType: []*pprof.ValueType{{Type: "samples", Unit: "count"}, {Type: measure, Unit: unit}}, Mapping: []*pprof.Mapping{mapping},
		PeriodType: &pprof.ValueType{Type: measure, Unit: unit}, Period: int64(p.Period), DurationNanos: int64(p.Duration),
	}
	if !p.Start.IsZero() {
		out.TimeNanos = p.Start.UnixNano()
	}
	if p.Lost+p.Unsure > 0 {
		out.Comments = []string{fmt.Sprintf("left out: %d records for want of room, and %d waits whose end was not seen", p.Lost, p.Unsure)}
	}
	locations := map[string]*pprof.Location{}
	for _, s := range p.Samples {
		sample := &pprof.Sample{Value: []int64{s.Count, s.Value}, Label: map[string][]string{}}
		labels := map[string]string{"thread": s.Thread, "cause": s.CauseName(), "waker": strings.Join(s.Waker, ";")}
		if s.Process != nil {
			labels["process"], labels["runtime"], sample.NumLabel = s.Process.Name, s.Process.Runtime, map[string][]int64{"pid": {int64(s.Process.PID)}}
		}
		for key, value := range labels {
			if value != "" {
				sample.Label[key] = []string{value}
			}
		}
		for _, name := range slices.Backward(s.Stack) {
			if locations[name] == nil {
				id := uint64(len(locations) + 1)
				function := &pprof.Function{ID: id, Name: strings.Map(printable, name)}
				locations[name] = &pprof.Location{ID: id, Mapping: mapping, Line: []pprof.Line{{Function: function}}}
				out.Function, out.Location = append(out.Function, function), append(out.Location, locations[name])
			}
			sample.Location = append(sample.Location, locations[name])
		}
		out.Sample = append(out.Sample, sample)
	}
	return out.Write(w)
}

// Read reads gzipped pprof or folded stacks. For pprof it takes the last sample type, and returns
// its measure and unit. For folded stacks both are "".
func Read(r io.Reader) (p *Profile, measure, unit string, err error) {
	in := bufio.NewReader(r)
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		return readPprof(in)
	}
	f, err := ReadFolded(in)
	// Multiplying by 1000 keeps fractional weights, and turns the microseconds that Underspan
	// writes back into nanoseconds.
	return &Profile{Samples: f.Samples(1000)}, "", "", err
}

const maxPprofBytes, maxFrames = 64 << 20, 16 << 20

func readPprof(r io.Reader) (p *Profile, measure, unit string, err error) {
	var data []byte
	var in *pprof.Profile
	unpacked, err := gzip.NewReader(r)
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(unpacked, maxPprofBytes+1))
	}
	if len(data) > maxPprofBytes {
		return nil, "", "", fmt.Errorf("a pprof file may unpack to %d MiB at most", maxPprofBytes>>20)
	} else if err == nil {
		in, err = pprof.ParseUncompressed(data)
	}
	if err == nil {
		if err = in.CheckValid(); err == nil && len(in.SampleType) == 0 {
			err = errors.New("it has no type of sample")
		}
	}
	if err != nil {
		return nil, "", "", fmt.Errorf("not readable as pprof: %w", err)
	}
	p = &Profile{}
	last, frames := len(in.SampleType)-1, 0
	for _, from := range in.Sample {
		label := func(key string) string { return strings.Join(from.Label[key], " ") }
		s := Sample{Thread: label("thread"), Count: 1, Value: from.Value[last]}
		if waker := label("waker"); waker != "" {
			s.Waker = strings.Split(waker, ";")
		}
		if name := label("process"); name != "" {
			s.Process = &Process{Name: name, Runtime: label("runtime")}
		}
		for _, location := range slices.Backward(from.Location) {
			frames += 1 + len(location.Line)
			if frames > maxFrames {
				return nil, "", "", fmt.Errorf("a profile may have %d frames at most", maxFrames)
			} else if len(location.Line) == 0 {
				s.Stack = append(s.Stack, fmt.Sprintf("%#x", location.Address))
			}
			for _, line := range slices.Backward(location.Line) {
				s.Stack = append(s.Stack, line.Function.Name[:min(len(line.Function.Name), 1024)])
			}
		}
		p.Samples = append(p.Samples, s)
	}
	return p, in.SampleType[last].Type, in.SampleType[last].Unit, nil
}
