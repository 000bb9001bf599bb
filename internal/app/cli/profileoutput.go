package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/host/access"
	"github.com/underspan/underspan/internal/model/profile"
)

func profileFormat(format, out string) (string, error) {
	if format == "" {
		switch strings.ToLower(filepath.Ext(out)) {
		case ".svg":
			return "svg", nil
		case ".pprof", ".prof", ".pb", ".gz":
			return "pprof", nil
		}
		return "folded", nil
	} else if !slices.Contains([]string{"pprof", "folded", "svg"}, format) {
		return "", fmt.Errorf("--format must be pprof, folded or svg, not %.40q", format)
	}
	return format, nil
}

// write writes the profile after, or its difference from before if that is not nil.
func (r *profileRequest) write(before, after *typedProfile) error {
	if r.out == "" {
		return writeProfile(r.OutOrStdout(), r.format, before, after)
	}
	file, err := access.CreateOutput(r.out)
	if err != nil {
		return err
	}
	return errors.Join(writeProfile(file, r.format, before, after), file.Close())
}

func writeProfile(w io.Writer, format string, before, after *typedProfile) error {
	// Other tools want whole numbers in folded stacks, so times are microseconds there.
	written, drawn, flame := 1.0, 1.0, profile.Flame{Title: after.title, Unit: after.unit, Script: true}
	switch after.unit {
	case "nanoseconds":
		written, drawn, flame.Unit = 1e3, 1e6, "ms"
	case "bytes":
		drawn, flame.Unit = 1<<20, "MiB"
	}
	rounded := func(m *typedProfile) profile.Folded {
		f := profile.Fold(m.Samples, written)
		for stack, weight := range f {
			f[stack] = math.Ceil(weight)
		}
		return f
	}
	switch {
	case format == "svg" && before == nil:
		return flame.Write(w, profile.Fold(after.Samples, drawn))
	case format == "svg":
		flame.Title += ", against " + before.title
		return flame.WriteDifference(w, profile.Fold(before.Samples, drawn), profile.Fold(after.Samples, drawn))
	case format == "folded" && before == nil:
		return rounded(after).Write(w)
	case format == "folded":
		return profile.WriteBoth(w, rounded(before), rounded(after))
	case before != nil:
		// Fold both sides: folded stacks have the process and the waker as frames where pprof has
		// labels, so unfolded stacks would not match.
		after.Samples = slices.Concat(profile.Fold(after.Samples, 1).Samples(1), profile.Fold(before.Samples, 1).Samples(-1))
	}
	return after.WritePprof(w, after.measure, after.unit)
}
