package saved

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func TestTheWorkedExampleQuotesTheRealVerdict(t *testing.T) {
	const incident = "mutex_over_file_lock"
	page, err := os.ReadFile(harness.Path("docs", "worked-example.md"))
	require.NoError(t, err)
	quoted := regexp.MustCompile(`(?m)^(causal|kernel)\.\S+=.*$`).FindAllString(string(page), -1)
	require.NotEmpty(t, quoted, "the page quotes no attribute")

	evidence, err := Load(filepath.Join("testdata", "incidents", incident+".otlp.zst"))
	require.NoError(t, err)
	spans := slices.DeleteFunc(explain(t, evidence, false), func(span explained.Span) bool { return span.Name() != incident })
	require.Len(t, spans, 1)
	attributes := strings.Split(strings.ReplaceAll(dump(spans), "\t", ""), "\n")
	assert.Subset(t, attributes, quoted, "the page must follow the saved evidence")
}
