package fleet

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/testbed/internal/harness"
)

func apiCollector(t *testing.T, otlp, api string) *harness.Process {
	harness.Need(t, grpcurl())
	return harness.Collector(t, fmt.Sprintf(`
extensions: {store: {directory: %q}, bearertokenauth: {token: sesame}, api: {%s}}
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf: {targets: {pids: [%d]}, overhead_budget: 100%%, control: {directory: %q}}
processors: {causal: {}}
exporters: {kernel_store: {}}
service:
  extensions: [api, store, bearertokenauth]
  pipelines: {traces: {receivers: [otlp, ebpf], processors: [causal], exporters: [kernel_store]}}`, t.TempDir(), api, otlp, os.Getpid(), t.TempDir()))
}

// certificate returns the files of a certificate for 127.0.0.1, and of its key.
func certificate(t *testing.T) (cert, key string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	private, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	return harness.File(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))),
		harness.File(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}

func TestOverTLSATokenWatchesVerdictsAndSwitchesProbes(t *testing.T) {
	otlp, api := harness.FreeAddress(), harness.FreeAddress()
	cert, key := certificate(t)
	p := apiCollector(t, otlp, fmt.Sprintf("endpoint: %q, auth: {authenticator: bearertokenauth}, tls: {cert_file: %q, key_file: %q}", api, cert, key))
	call := func(token, request, method string) []string {
		return []string{grpcurl(), "-cacert", cert, "-H", "authorization: Bearer " + token, "-d", request, api, "underspan.v1." + method}
	}
	refused := call("guess", "{}", "EvidenceService/SearchSpans")
	out, err := exec.Command(refused[0], refused[1:]...).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "Unauthenticated")

	watch := harness.Background(t, nil, call("sesame", `{"filter": {"root_cause": "sleep"}}`, "EvidenceService/WatchVerdicts")...)
	require.NoError(t, watch.AwaitOutput("{"))
	program := harness.Background(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + otlp}, traced(`with span("nap"): time.sleep(0.2)`)...)
	require.NoError(t, program.Wait())
	require.NoError(t, watch.AwaitOutput(`"name": "nap"`))

	assert.Contains(t, output(t, call("sesame", `{"group": "all", "setting": "off"}`, "ProbeService/SetProbes")...), `"stopped": true`)
	assert.NotContains(t, output(t, call("sesame", "{}", "ProbeService/ListProbes")...), `"attached": true`)
	require.NoError(t, p.Stop(), "with a watch open")
}

func TestWithoutAuthItAnswersLocalReadersAndNoWebPage(t *testing.T) {
	t.Parallel()
	otlp, api := harness.FreeAddress(), harness.FreeAddress()
	p := apiCollector(t, otlp, fmt.Sprintf("endpoint: %q", api))
	ask := func(host, contentType, method, body string) string {
		request, err := http.NewRequest(http.MethodPost, "http://"+api+"/underspan.v1."+method, strings.NewReader(body))
		require.NoError(t, err)
		request.Host = host
		request.Header.Set("Content-Type", contentType)
		status, answer := harness.Send(t, request)
		return fmt.Sprint(status, " ", answer)
	}
	const json, search = "application/json", "EvidenceService/SearchSpans"
	traces, _ := new(ptrace.ProtoMarshaler).MarshalTraces(usual(7, 8, time.Now()).Traces)
	require.NoError(t, post("http://"+otlp+"/v1/traces", traces))
	becomes(t, p, true, func() bool {
		return strings.Contains(ask("localhost", json, search, `{"filter": {"businessId": "7"}}`), "held by backup")
	})
	assert.Regexp(t, "^403 .*loopback", ask("rebound.example", json, search, "{}"))
	assert.Regexp(t, "^415 ", ask(api, "text/plain", search, "{}"), "a form on any site can send this type")
	assert.Regexp(t, "^403 .*allow_control", ask(api, json, "ProbeService/SetProbes", `{"group": "all", "setting": "off"}`))
	assert.Regexp(t, `^200 .*"attached":\s*true`, ask(api, json, "ProbeService/ListProbes", "{}"))
}

func TestAKilledCollectorsSocketDoesNotStopTheNext(t *testing.T) {
	t.Parallel()
	api := fmt.Sprintf("endpoint: %q, transport: unix", t.TempDir()+"/api")
	kill(t, apiCollector(t, harness.FreeAddress(), api))
	assert.Contains(t, apiCollector(t, harness.FreeAddress(), api).Output(), "Serving the API")
}
