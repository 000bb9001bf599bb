package saved

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
)

var (
	accepting = flag.Bool("accept", false, "take the verdicts as they now are for the accepted ones")
	dumpDir   = flag.String("dump", "", "write every attribute of every span into this directory, to compare two commits")
)

// compareWithAccepted fails on any change in what the processor adds, with explain_all and on its
// defaults. The accepted file counts the verdicts of each kind, and has a digest of all the rest.
func compareWithAccepted(t *testing.T, name string, all, byDefault []explained.Span) {
	t.Helper()
	details := dump(all) + "\nOn the defaults:\n" + dump(byDefault)
	if *dumpDir != "" {
		require.NoError(t, os.WriteFile(filepath.Join(*dumpDir, filepath.Base(name)+".txt"), []byte(details), 0o644))
	}
	got := fmt.Sprintf("%sdigest %.8x\n", countVerdicts(all), sha256.Sum256([]byte(details)))
	path := filepath.Join("testdata", name+".txt")
	if *accepting || *recording {
		require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(want), got, "-dump shows what has changed, and -accept takes it")
}

func countVerdicts(spans []explained.Span) string {
	counts := map[string]int{}
	for _, span := range spans {
		if span.HasVerdict() {
			counts[fmt.Sprintf("%s: %s by %s, culprit %q, confidence %.1f",
				span.Name(), span.List(attr.Chain), span.Text(attr.Join), span.Text(attr.CulpritName), span.Number(attr.Confidence))]++
		}
	}
	var text strings.Builder
	for _, verdict := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, "%d x %s\n", counts[verdict], verdict)
	}
	return text.String()
}

func dump(spans []explained.Span) string {
	var text strings.Builder
	for _, span := range spans {
		fmt.Fprintf(&text, "%s %s under %s, from %d for %s\n", span.Name(), span.SpanID(), span.ParentSpanID(), span.StartTimestamp(), span.Duration())
		attributes := span.Attributes().AsRaw()
		for _, key := range slices.Sorted(maps.Keys(attributes)) {
			value := attributes[key]
			if number, isFloat := value.(float64); isFloat {
				value = fmt.Sprintf("%.6g", number) // the last bits differ between architectures
			}
			fmt.Fprintf(&text, "\t%s=%v\n", key, value)
		}
	}
	return text.String()
}
