// Package outage has a payment time out, and the flight recorder catch it.
package outage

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

// Outage holds the programs, directories and stores of the incident.
type Outage struct {
	// Bin has the programs, and Dir is for the service's files.
	Bin, Dir, Name string
	// Embedded is a store's directory, and ClickHouse the URL of a second store, or "".
	Embedded, ClickHouse string
	Log                  io.Writer
	// Play sets Risk to the address of the risk service, and Trace to that of the payment that failed.
	Risk, Trace string
}

const config = `
extensions:
  store: {directory: %q}
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf:
    targets: {pids: [%[3]d]}
    overhead_budget: 100%%
    control: {enabled: false}
    recorder:
      pids: [%[3]d]
      files: [%q]
      linger: 1s
      save_when: [{failed: true}]
processors: {causal: {}}
exporters: {kernel_store: {store: store}}
service:
  extensions: [store]
  pipelines:
    traces: {receivers: [otlp, ebpf], processors: [causal], exporters: [kernel_store]}
    logs/recordings: {receivers: [ebpf], exporters: [kernel_store]}`

// withFleet comes after it, and so replaces its lists.
const withFleet = `
extensions: {store/fleet: {clickhouse: {endpoint: %q}}}
exporters: {kernel_store/fleet: {store: store/fleet}}
service:
  extensions: [store, store/fleet]
  pipelines:
    traces: {exporters: [kernel_store, kernel_store/fleet]}
    logs/recordings: {exporters: [kernel_store, kernel_store/fleet]}`

const payments, unlucky = 5, 4

// Service is the command of the payment service.
func (p *Outage) Service(flags ...string) []string {
	return append([]string{p.Bin + "/payments", "-risk", "http://" + p.Risk}, flags...)
}

// Play returns when the recording is in the stores, and every program has ended.
func (p *Outage) Play() (err error) {
	var asked atomic.Int64
	risk := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == unlucky {
			time.Sleep(400 * time.Millisecond)
		}
		fmt.Fprintln(w, "low")
	}))
	defer risk.Close()
	p.Risk = strings.TrimPrefix(risk.URL, "http://")
	data, gate, address, otlp := p.Dir+"/data", p.Dir+"/gate", harness.FreeAddress(), harness.FreeAddress()
	defer os.RemoveAll(data)
	if err := errors.Join(os.Mkdir(data, 0o700), os.WriteFile(data+"/index", nil, 0o600), os.WriteFile(data+"/ledger", nil, 0o600), unix.Mkfifo(gate, 0o600)); err != nil {
		return err
	}
	// The service waits before it starts, so that the collector can be told its pid. The demo is about the replay,
	// and frequent exports shorten the wait for its recording.
	service, err := harness.Start(nil, append([]string{
		"env", "-i", "OTEL_SERVICE_NAME=" + p.Name, "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + otlp, "OTEL_BSP_SCHEDULE_DELAY=1000",
		"ADDR=" + address, "RATES=" + data, "LEDGER=" + data + "/ledger", "/bin/sh", "-c", `read x <"$0"; exec "$@"`, gate,
	}, p.Service()...)...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, service.Stop()) }()
	command, last := []string{p.Bin + "/underspan-core"}, fmt.Sprintf(config, p.Embedded, otlp, service.Process.Pid, data+"/*")
	if p.ClickHouse != "" {
		command, last = append(command, "--config", "yaml:"+last), fmt.Sprintf(withFleet, p.ClickHouse)
	}
	collector, err := harness.StartCollector(last, command...)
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

func (p *Outage) pay(address string, n int) error {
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
	fmt.Fprintf(p.Log, "  payment %d: %s %s\n", n, response.Status, strings.TrimSpace(string(body)))
	if n == unlucky {
		p.Trace = trace
	}
	return err
}
