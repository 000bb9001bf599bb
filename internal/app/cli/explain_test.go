package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const fastID, slowID = "0000000000000000abcdef0123456789", "ffffffffffffffffabcdef0123456789"

func batchLine(trace, name string, ms int) string {
	return fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"%s","spanId":"%016x","name":"%s",`+
		`"startTimeUnixNano":"1","endTimeUnixNano":"%d","attributes":[{"key":"causal.root_cause","value":{"stringValue":"sleep"}},`+
		`{"key":"card","value":{"stringValue":"visa"}}]}]}]}]}`+"\n", trace, ms, name, 1+ms*1e6)
}

var spansFile = batchLine(slowID, "child", 5) + batchLine(fastID, "fast", 10) + batchLine(strings.ToUpper(slowID), `slow\u001b[2J`, 90)

func explain(args ...string) (stdout, stderr string, err error) {
	var out, warnings strings.Builder
	cmd := explainCommand()
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetOut(&out)
	cmd.SetErr(&warnings)
	cmd.SetArgs(args)
	err = cmd.Execute()
	return out.String(), warnings.String(), err
}

func TestExplain(t *testing.T) {
	const slowest = `(?s)^trace ` + slowID + `.*child  5.0 ms.*slow\\x1b\[2J  90.0 ms`
	for name, c := range map[string]struct{ file, id, out, warning, err string }{
		"the slowest":         {file: spansFile, out: slowest},
		"from Windows":        {file: "\uFEFF" + strings.ReplaceAll(spansFile, "\n", "\r\n\r\n"), out: slowest},
		"an upper-case id":    {file: spansFile, id: strings.ToUpper(fastID), out: "fast  10.0 ms"},
		"an id from Jaeger":   {file: spansFile, id: fastID[16:], out: "fast  10.0 ms"},
		"still being written": {file: spansFile + spansFile[:40], out: slowest, warning: "line 4"},
		"only half a batch":   {file: spansFile[:40], err: "line 1"},
		"corrupt":             {file: spansFile + "\noops\n", err: "spans.jsonl: line 5 is not JSON"},
		"empty":               {err: "has no spans"},
		"an absent trace":     {file: spansFile, id: strings.Repeat("1", 32), err: "has no trace 1111"},
		"no id at all":        {file: spansFile, id: strings.Repeat("z", 32), err: "is not a trace id"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "spans.jsonl")
			require.NoError(t, os.WriteFile(path, []byte(c.file), 0o600))
			out, warning, err := explain(append(strings.Fields(c.id), "--from", path)...)
			if c.err != "" {
				require.ErrorContains(t, err, c.err)
				assert.Empty(t, out)
				return
			}
			require.NoError(t, err)
			assert.Regexp(t, c.out, out)
			assert.Contains(t, warning, c.warning)
			assert.Equal(t, c.warning == "", warning == "")
		})
	}
}

func TestExplainNeedsAFile(t *testing.T) {
	_, _, err := explain(fastID)
	require.ErrorContains(t, err, "--from FILE")
	_, _, err = explain("--from", filepath.Join(t.TempDir(), "absent"))
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestExplainJSONFromAPipe(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	_, err = w.WriteString(spansFile)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	stdin := os.Stdin
	os.Stdin = r
	t.Cleanup(func() { os.Stdin = stdin })

	out, _, err := explain("--from", "-", "--json")
	require.NoError(t, err)
	var trace struct {
		ID    string           `json:"trace_id"`
		Spans []map[string]any `json:"spans"`
	}
	require.NoError(t, json.Unmarshal([]byte(out), &trace))
	require.Len(t, trace.Spans, 2)
	assert.Equal(t, []any{slowID, "sleep", 90.0}, []any{trace.ID, trace.Spans[1]["causal.root_cause"], trace.Spans[1]["duration_ms"]})
	assert.NotContains(t, trace.Spans[1], "card")
}
