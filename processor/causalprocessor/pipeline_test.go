package causalprocessor

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/underspan/underspan/internal/hub/hubtest"
	"github.com/underspan/underspan/internal/model/attr"
)

// maxHealthyPercent is the most that a healthy span may cost over a stock pipeline.
const maxHealthyPercent = 5

// requestsInRole is how many requests a process takes through one of its pipelines before it changes to the other.
const requestsInRole = 32

// pipelineVariable tells a copy of the test binary to serve the pipelines, and for which traffic.
const pipelineVariable = "UNDERSPAN_BENCH_PIPELINE"

// BenchmarkHealthySpans compares the OTLP receiver, batch and the OTLP exporter, on their defaults and over loopback, with the
// same and causal. It counts all the CPU time of the processes that run them. The client and the back end are in this
// process, and do not count. Two like processes can differ in speed by more than causal costs, so each has both pipelines,
// and they keep exchanging their roles.
func BenchmarkHealthySpans(b *testing.B) {
	if role := os.Getenv(pipelineVariable); role != "" {
		servePipelines(b, role)
		return
	}
	for n, c := range healthyCases {
		for _, merged := range mergedRequests {
			b.Run(fmt.Sprint(c.name, "/", merged*fullBatch), func(b *testing.B) {
				t := healthyTraffic(b, c.pid, c.calls)
				processes := [...]*pipelineProcess{startPipelines(b, n, merged, t), startPipelines(b, n, merged, t)}
				sideOf := func(side int) func() time.Duration {
					sent := -merged
					return func() time.Duration {
						sent += merged
						return processes[(side+sent/requestsInRole)%2].pass(side)
					}
				}
				var sums [2]float64
				for side, costs := range inTurns(b, merged, [...]func() time.Duration{sideOf(0), sideOf(1)}) {
					for _, cost := range costs {
						sums[side] += cost
					}
				}
				percent := 100 * (sums[1]/sums[0] - 1)
				b.ReportMetric(percent, "%over")
				b.ReportMetric(sums[0]/float64(b.N), "stock-ns/span")
				for _, ours := range processes {
					if c.pid != 10 {
						break
					}
					require.Positive(b, ours.sampled.Load())
					require.InEpsilon(b, ours.sampled.Load(), ours.withStates.Load(), 0.1, "the sample has its states")
				}
				if percent > maxHealthyPercent {
					b.Errorf("a healthy span costs %+.1f%% over a stock pipeline, and may cost %+d%%", percent, maxHealthyPercent)
				}
			})
		}
	}
}

// servePipelines prints the addresses of a stock pipeline and of ours, and runs until its standard input ends.
func servePipelines(b *testing.B, role string) {
	var (
		n, merged int
		backEnd   string
	)
	_, err := fmt.Sscan(role, &n, &merged, &backEnd)
	require.NoError(b, err)
	configOf := func(f component.Factory, keys map[string]any) component.Config {
		config := f.CreateDefaultConfig()
		require.NoError(b, confmap.NewFromStringMap(keys).Unmarshal(config))
		return config
	}
	c, host, exporters, receivers := healthyCases[n], hubtest.NewHost(b), otlpexporter.NewFactory(), otlpreceiver.NewFactory()
	t := healthyTraffic(b, c.pid, c.calls)
	var addresses []any
	for _, isOurs := range [...]bool{false, true} {
		exporter, err := exporters.CreateTraces(b.Context(), exportertest.NewNopSettings(exporters.Type()),
			configOf(exporters, map[string]any{"endpoint": backEnd, "tls::insecure": true}))
		require.NoError(b, err)
		startForBenchmark(b, host, exporter)
		first := processors(b, host, isOurs, t, merged, exporter)
		free := listenOnLoopback(b)
		require.NoError(b, free.Close())
		receiver, err := receivers.CreateTraces(b.Context(), receivertest.NewNopSettings(receivers.Type()),
			configOf(receivers, map[string]any{"protocols::grpc::endpoint": free.Addr().String()}), first)
		require.NoError(b, err)
		startForBenchmark(b, host, receiver)
		addresses = append(addresses, free.Addr())
	}
	fmt.Println(pipelineVariable, addresses[0], addresses[1])
	_, err = io.Copy(io.Discard, os.Stdin)
	require.NoError(b, err)
	c.requireJoined(b, host)
}

func listenOnLoopback(b *testing.B) net.Listener {
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	require.NoError(b, err)
	return listener
}

// pipelineProcess is the client and the back end of a process that runs servePipelines.
type pipelineProcess struct {
	ptraceotlp.UnimplementedGRPCServer
	b        *testing.B
	pid      int
	clients  []ptraceotlp.GRPCClient
	requests []ptraceotlp.ExportRequest
	merged   int
	// sent counts each pipeline's requests, so that it gets them in order, as from an SDK.
	sent [2]int
	// isOurs is set while the requests go through our pipeline.
	isOurs atomic.Bool
	// exported has the number of spans in each request that has reached the back end.
	exported chan int
	used     time.Duration
	// sampled counts the exported spans that are in the smallest sample, and withStates those of them that say so.
	sampled, withStates atomic.Int64
}

func startPipelines(b *testing.B, n, merged int, t traffic) *pipelineProcess {
	p := &pipelineProcess{b: b, merged: merged, exported: make(chan int, 2*merged)}
	for _, wire := range t.batches {
		traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(wire)
		require.NoError(b, err)
		p.requests = append(p.requests, ptraceotlp.NewExportRequestFromTraces(traces))
	}
	backEnd, listener := grpc.NewServer(), listenOnLoopback(b)
	ptraceotlp.RegisterGRPCServer(backEnd, p)
	go func() { _ = backEnd.Serve(listener) }() // pass notices a back end that has failed
	b.Cleanup(backEnd.Stop)

	command := exec.CommandContext(context.WithoutCancel(b.Context()), os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkHealthySpans$", "-test.benchtime=1x")
	command.Env, command.Stderr = append(os.Environ(), "GOMAXPROCS=1", fmt.Sprintf("%s=%d %d %s", pipelineVariable, n, merged, listener.Addr())), os.Stderr
	input, err := command.StdinPipe()
	require.NoError(b, err)
	output, err := command.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, command.Start())
	lines := bufio.NewReader(output)
	b.Cleanup(func() {
		require.NoError(b, input.Close())
		rest, _ := io.ReadAll(lines) // it only describes a failure
		require.NoError(b, command.Wait(), string(rest))
	})
	var printed, addresses string
	for found := false; !found; {
		line, err := lines.ReadString('\n')
		printed += line
		require.NoError(b, err, printed)
		_, addresses, found = strings.Cut(line, pipelineVariable)
	}
	for address := range strings.FieldsSeq(addresses) {
		connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
		require.NoError(b, err)
		b.Cleanup(func() { require.NoError(b, connection.Close()) })
		p.clients = append(p.clients, ptraceotlp.NewGRPCClient(connection))
	}
	p.pid = command.Process.Pid
	return p
}

func (p *pipelineProcess) Export(_ context.Context, request ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	spans := spansOf(request.Traces())
	for _, span := range spans {
		if !p.isOurs.Load() || !attr.IsOneIn(attr.MaxSampleEvery, span.TraceID()) {
			continue
		}
		p.sampled.Add(1)
		if _, has := span.Attributes().Get(attr.Sample); has {
			p.withStates.Add(1)
		}
	}
	p.exported <- ownSpans(request.Traces())
	return ptraceotlp.NewExportResponse(), nil
}

// pass sends the requests of one batch through one pipeline, and waits for their spans.
// It returns the CPU time that the process has used since the last call.
func (p *pipelineProcess) pass(side int) time.Duration {
	p.isOurs.Store(side == 1)
	for range p.merged {
		_, err := p.clients[side].Export(p.b.Context(), p.requests[p.sent[side]%len(p.requests)])
		require.NoError(p.b, err)
		p.sent[side]++
	}
	for left := p.merged * fullBatch; left > 0; {
		select {
		case spans := <-p.exported:
			left -= spans
		case <-time.After(time.Minute):
			p.b.Fatalf("%d spans were not exported", left)
		}
	}
	const pidShift, schedulerClock = 3, 2 // as clock_getcpuclockid makes a process's clock
	var now unix.Timespec
	require.NoError(p.b, unix.ClockGettime(int32(^p.pid<<pidShift|schedulerClock), &now))
	before := p.used
	p.used = time.Duration(now.Nano())
	return p.used - before
}
