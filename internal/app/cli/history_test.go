package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/present/terminal"
)

func served(t *testing.T, text string) ownMetrics {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(text)) }))
	defer server.Close()
	m, err := fetchOwnMetrics(t.Context(), server.URL)
	require.NoError(t, err)
	return m
}

func TestDoctorTellsAStartFromALackOfMemory(t *testing.T) {
	const metrics = `# TYPE otelcol_causal_timeline_held%[1]s gauge
otelcol_causal_timeline_held%[1]s{history="all"} %[3]d
otelcol_causal_timeline_held%[1]s{history="detailed"} 12
# TYPE otelcol_causal_timeline_shortfall%[1]s gauge
otelcol_causal_timeline_shortfall%[1]s %[4]d
# TYPE otelcol_causal_timeline_max_age%[1]s gauge
otelcol_causal_timeline_max_age%[1]s 360
# TYPE otelcol_causal_memory_limit%[2]s gauge
otelcol_causal_memory_limit%[2]s 1.34217728e+08
`
	for want, text := range map[string]string{
		"ok       The collector or its probes started lately": fmt.Sprintf(metrics, "", "", 20, 0),
		"advice   Memory is short":                            fmt.Sprintf(metrics, "_seconds", "_bytes", 20, 340),
		"ok       The history reaches back":                   fmt.Sprintf(metrics, "_seconds", "_bytes", 360, 0),
	} {
		var out strings.Builder
		historyOf(served(t, text)).write(terminal.NewText(&out))
		assert.Contains(t, out.String(), want)
		assert.Regexp(t, `12(\.0)? s of it in full detail, under a limit of 128 MiB`, out.String())
	}
	assert.Nil(t, historyOf(served(t, "otelcol_process_uptime 1\n")))
}
