package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// The probes look for the collector's PID namespace only so deep. Below that they load, and
// would give every process the number 0.
func TestAFailedSelfTestIsSaidAndSpansGoOn(t *testing.T) {
	t.Parallel()
	harness.Need(t, harness.Python())
	deep := append(slices.Repeat([]string{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"}, 8), harness.Underspan())
	underspan := func(args ...string) *exec.Cmd { return exec.Command(deep[0], slices.Concat(deep[1:], args)...) }
	const why = "the self-test failed: the probes take thread"

	out, err := underspan("doctor", "--metrics=").Output()
	require.Error(t, err)
	assert.Contains(t, string(out), "MISSING  self_test")
	assert.Contains(t, string(out), why)

	file := harness.File(t, "spans.jsonl", "")
	zoo := underspan("run", "--out", file, "--", harness.Python(), harness.Path("testbed", "zoo", "incidents.py"), "nap")
	zoo.Env = append(zoo.Environ(), "ROUNDS=1")
	out, err = zoo.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, 1, strings.Count(string(out), why), "%s", out)
	spans := harness.Spans(t, file)
	require.Len(t, spans, 2)
	for _, span := range spans {
		assert.Equal(t, "no_probes", span.Text(attr.Unexplained))
	}
}
