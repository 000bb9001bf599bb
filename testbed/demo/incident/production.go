package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// production is where the incident happens.
type production struct {
	dir, embedded, clickhouse string
	// risk is the address of the risk service, and trace that of the payment that failed.
	risk, trace string
}

const config = `
extensions:
  store: {directory: %q}
  store/fleet: {clickhouse: {endpoint: %q}}
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf:
    targets: {pids: [%[4]d]}
    overhead_budget: 100%%
    control: {enabled: false}
    recorder:
      pids: [%[4]d]
      files: [%q]
      linger: 1s
      save_when: [{service: payments, failed: true}]
processors: {causal: {}}
exporters: {kernel_store: {store: store}, kernel_store/fleet: {store: store/fleet}}
service:
  extensions: [store, store/fleet]
  pipelines:
    traces: {receivers: [otlp, ebpf], processors: [causal], exporters: [kernel_store, kernel_store/fleet]}
    logs/recordings: {receivers: [ebpf], exporters: [kernel_store, kernel_store/fleet]}`

const payments, unlucky = 5, 4

func (p *production) service(flags ...string) []string {
	return append([]string{harness.Path("bin", "payments"), "-risk", "http://" + p.risk}, flags...)
}

func (p *production) play() (err error) {
	var asked atomic.Int64
	risk := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == unlucky {
			time.Sleep(400 * time.Millisecond)
		}
		fmt.Fprintln(w, "low")
	}))
	defer risk.Close()
	p.risk = strings.TrimPrefix(risk.URL, "http://")
	data, gate, address, otlp := p.dir+"/data", p.dir+"/gate", harness.FreeAddress(), harness.FreeAddress()
	defer os.RemoveAll(data)
	if err := errors.Join(os.Mkdir(data, 0o700), os.WriteFile(data+"/index", nil, 0o600), os.WriteFile(data+"/ledger", nil, 0o600), unix.Mkfifo(gate, 0o600)); err != nil {
		return err
	}
	// It waits at the gate, so that the collector can be told its pid.
	service, err := harness.Start(nil, append([]string{
		"env", "-i", "OTEL_SERVICE_NAME=payments", "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + otlp, "OTEL_BSP_SCHEDULE_DELAY=1000",
		"ADDR=" + address, "RATES=" + data, "LEDGER=" + data + "/ledger", "/bin/sh", "-c", `read x <"$0"; exec "$@"`, gate,
	}, p.service()...)...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, service.Stop()) }()
	collector, err := harness.StartCollector(fmt.Sprintf(config, p.embedded, p.clickhouse, otlp, service.Process.Pid, data+"/*"), harness.Underspan())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, collector.Stop()) }()
	if err := errors.Join(os.WriteFile(gate, nil, 0), service.AwaitPort(address)); err != nil {
		return err
	}
	for n := 1; n <= payments; n++ {
		time.Sleep(200 * time.Millisecond)
		if err := p.pay(address, n); err != nil {
			return err
		}
	}
	return collector.AwaitOutput("Saved a recording")
}

func (p *production) pay(address string, n int) error {
	trace := fmt.Sprintf("%016x%016x", time.Now().UnixNano(), n)
	request, err := http.NewRequest(http.MethodPost, "http://"+address+"/payments", nil)
	if err != nil {
		return err
	}
	request.Header.Set("traceparent", "00-"+trace+"-0000000000000001-01")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if fmt.Printf("  payment %d: %s %s\n", n, response.Status, strings.TrimSpace(string(body))); n == unlucky {
		p.trace = trace
	}
	return err
}
