package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runOf is a file of spans of one operation, a second apart from a second after 1970 on.
func runOf(from, count, ms int) (lines string) {
	for n := from; n < from+count; n++ {
		lines += fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"%032x","spanId":"%016[1]x","name":"pay",`+
			`"startTimeUnixNano":"%d","endTimeUnixNano":"%d"}]}]}]}`+"\n", n+1, (n+1)*1e9, (n+1)*1e9+ms*1e6+n%3*1e5)
	}
	return lines
}

func inRuns(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"fast": runOf(0, 30, 10), "again": runOf(31, 30, 10), "slow": runOf(0, 30, 20), "few": runOf(0, 3, 90), "empty": "",
		"deploy": runOf(0, 30, 10) + runOf(30, 30, 20), "windows": "\uFEFF" + strings.ReplaceAll(runOf(0, 30, 20), "\n", "\r\n"), "corrupt": runOf(0, 30, 10) + "oops",
	} {
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

func output(cmd *cobra.Command, args string) (string, error) {
	var out strings.Builder
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetOut(&out)
	cmd.SetErr(&strings.Builder{})
	cmd.SetArgs(strings.Fields(args))
	err := cmd.Execute()
	return out.String(), err
}

func checkOutputs(t *testing.T, command func() *cobra.Command, cases map[string]struct{ out, err string }) {
	for args, c := range cases {
		out, err := output(command(), args)
		assert.Contains(t, out, c.out, args)
		if c.err == "" {
			assert.NoError(t, err, args)
		} else {
			assert.ErrorContains(t, err, c.err, args)
		}
	}
}

func TestDiff(t *testing.T) {
	inRuns(t)
	checkOutputs(t, diffCommand, map[string]struct{ out, err string }{
		"fast again --fail":                       {out: "No regression in 1 operation"},
		"slow fast --fail":                        {out: "faster"},
		"fast slow":                               {out: "from 10.1 ms to 20.1 ms"},
		"fast slow --fail":                        {out: "REGRESSED", err: "exit status 2"},
		"fast windows --fail":                     {out: "from 10.1 ms to 20.1 ms", err: "exit status 2"},
		"fast slow --fail --threshold 150%":       {out: "not surely past the rule"},
		"fast slow --fail --min-growth 15ms":      {out: "No regression"},
		"fast few --fail":                         {out: "Nothing can be judged", err: "cannot vouch"},
		"--from deploy --at 1970-01-01T00:00:31Z": {out: "from 10.1 ms to 20.1 ms"},
		"--from deploy --before ..1970-01-01T00:00:11Z --after 1970-01-01T00:00:51Z..": {out: "10 -> 10"},
		"--from deploy":               {err: "two windows that do not overlap"},
		"--from deploy --at 1h":       {err: "after: deploy has no spans of any application from 20"},
		"fast":                        {err: "give two runs"},
		"fast empty":                  {err: "after: empty has no spans"},
		"corrupt fast":                {err: "before: corrupt: line 31 is not JSON"},
		"fast absent":                 {err: "no such file"},
		"fast slow --threshold 0.2":   {err: "such as 20%"},
		"fast slow --ignore cpu":      {err: `"cpu" is no state`},
		"fast slow --operation other": {err: "named other"},
		"fast slow --out slow":        {err: "is the input"},
	})
	out, err := output(diffCommand(), "fast slow --json")
	require.NoError(t, err)
	var d struct {
		Regressed  []struct{ Name string }
		Operations []struct{ Median map[string]any }
	}
	require.NoError(t, json.Unmarshal([]byte(out), &d))
	assert.Equal(t, []any{"pay", 20.1}, []any{d.Regressed[0].Name, d.Operations[0].Median["after_ms"]})
}

func TestReport(t *testing.T) {
	inRuns(t)
	require.NoError(t, os.WriteFile("old.html", []byte("old"), 0o600))
	checkOutputs(t, reportCommand, map[string]struct{ out, err string }{
		"--from fast":               {out: "did not pass through the `causal` processor"},
		"--from fast --from again":  {out: "read 60 spans"},
		"--from fast --format html": {out: "<!doctype html>"},
		"--from fast -o new.HTML":   {},
		"--from deploy --since 1970-01-01T00:00:31Z --baseline ..1970-01-01T00:00:31Z": {out: "Against the baseline: 1 of 1 operation regressed"},
		"--from deploy --baseline 2h..1h":                                              {err: "overlaps the incident"},
		"--from fast --since yesterday":                                                {err: "is no time"},
		"--from fast -o report.pdf":                                                    {err: `"pdf" is no format`},
		"--from fast -o absent/r.md":                                                   {err: "no such file"},
		"--from corrupt -o old.html":                                                   {err: "line 31"},
		"--from .":                                                                     {err: "is a directory"},
		"--store absent":                                                               {err: "absent"},
		"":                                                                             {err: "--from FILE"},
	})
	for name, want := range map[string]string{"old.html": "old", "new.HTML": "<!doctype html>"} {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		assert.True(t, strings.HasPrefix(string(content), want), name)
	}
}
