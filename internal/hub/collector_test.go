package hub_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/healthcheckextension"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/connector"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/featuregate"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/service/telemetry/otelconftelemetry"

	"github.com/underspan/underspan/connector/evidenceconnector"
	"github.com/underspan/underspan/exporter/kernelstoreexporter"
	"github.com/underspan/underspan/exporter/neo4jexporter"
	"github.com/underspan/underspan/extension/apiextension"
	"github.com/underspan/underspan/extension/storeextension"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/processor/causalprocessor"
	"github.com/underspan/underspan/processor/domainprocessor"
	"github.com/underspan/underspan/receiver/ebpfreceiver"
)

// config has every component that joins the hub. DIR is a directory of the test's.
const config = `
receivers: {app: , ebpf: {control: {enabled: false}, targets: {cgroups: [DIR]}}}
processors: {causal: , domain: {presets: [payments]}}
connectors: {evidence: }
exporters: {kernel_store: , neo4j: {endpoint: "bolt+unix://DIR/absent"}}
extensions:
  store: {directory: DIR/store}
  api: {endpoint: DIR/api, transport: unix}
  health_check: {endpoint: DIR/health, transport: unix}
service:
  telemetry: {logs: {level: fatal}, metrics: {level: none}}
  extensions: [health_check, store, api]
  pipelines:
    traces: {receivers: [app, ebpf], processors: [causal, domain], exporters: [kernel_store, neo4j, evidence]}
    logs: {receivers: [evidence], exporters: [kernel_store, neo4j]}
`

// collector is a stock Collector with no converter. It is also the provider of its own configuration.
type collector struct {
	t       *testing.T
	dir     string
	watcher confmap.WatcherFunc
	started chan *app
	*app
}

// app is a receiver that stands for an application, and shows the test its collector's hub.
type app struct {
	component.ShutdownFunc
	next    consumer.Traces
	started chan *app
	hub     *hub.Hub
}

func (a *app) Start(_ context.Context, host component.Host) error {
	membership := new(hub.Owner).Join(host)
	defer membership.Leave()
	a.hub = membership.Hub
	a.started <- a
	return nil
}

// unloadable is an ebpf receiver whose probes do not load, even for root.
type unloadable struct{ receiver.Factory }

func (u unloadable) CreateTraces(ctx context.Context, settings receiver.Settings, config component.Config, next consumer.Traces) (receiver.Traces, error) {
	config.(*ebpfreceiver.Config).BufferKiB = 3
	return u.Factory.CreateTraces(ctx, settings, config, next)
}

func (c *collector) factories() (f otelcol.Factories, _ error) {
	apps := receiver.NewFactory(component.MustNewType("app"), func() component.Config { return &struct{}{} },
		receiver.WithTraces(func(_ context.Context, _ receiver.Settings, _ component.Config, next consumer.Traces) (receiver.Traces, error) {
			return &app{next: next, started: c.started}, nil
		}, component.StabilityLevelStable))
	var errs [5]error
	f.Receivers, errs[0] = otelcol.MakeFactoryMap[receiver.Factory](apps, unloadable{ebpfreceiver.NewFactory()})
	f.Processors, errs[1] = otelcol.MakeFactoryMap[processor.Factory](causalprocessor.NewFactory(), domainprocessor.NewFactory())
	f.Connectors, errs[2] = otelcol.MakeFactoryMap[connector.Factory](evidenceconnector.NewFactory())
	f.Exporters, errs[3] = otelcol.MakeFactoryMap[exporter.Factory](kernelstoreexporter.NewFactory(), neo4jexporter.NewFactory())
	f.Extensions, errs[4] = otelcol.MakeFactoryMap[extension.Factory](apiextension.NewFactory(), storeextension.NewFactory(), healthcheckextension.NewFactory())
	f.Telemetry = otelconftelemetry.NewFactory()
	return f, errors.Join(errs[:]...)
}

func (c *collector) Retrieve(_ context.Context, _ string, watcher confmap.WatcherFunc) (*confmap.Retrieved, error) {
	c.watcher = watcher
	return confmap.NewRetrievedFromYAML([]byte(strings.ReplaceAll(config, "DIR", c.dir)))
}

func (*collector) Scheme() string                 { return "test" }
func (*collector) Shutdown(context.Context) error { return nil }

const timeout = 30 * time.Second

func startCollector(t *testing.T) *collector {
	c := &collector{t: t, dir: t.TempDir(), started: make(chan *app, 1)}
	settings := otelcol.CollectorSettings{BuildInfo: component.NewDefaultBuildInfo(), Factories: c.factories, DisableGracefulShutdown: true, SkipSettingGRPCLogger: true}
	settings.ConfigProviderSettings.ResolverSettings = confmap.ResolverSettings{
		URIs:              []string{"test:"},
		ProviderFactories: []confmap.ProviderFactory{confmap.NewProviderFactory(func(confmap.ProviderSettings) confmap.Provider { return c })},
	}
	service, err := otelcol.NewCollector(settings)
	require.NoError(t, err)
	ended := make(chan error, 1)
	go func() { ended <- service.Run(context.Background()) }()
	t.Cleanup(func() {
		service.Shutdown()
		assert.NoError(t, <-ended)
	})
	c.awaitStart()
	return c
}

func (c *collector) awaitStart() {
	select {
	case c.app = <-c.started:
	case <-time.After(timeout):
		c.t.Fatal("the collector did not start")
	}
}

func (c *collector) reload() {
	c.watcher(&confmap.ChangeEvent{})
	c.awaitStart()
}

func (c *collector) send(spans int) {
	traces := ptrace.NewTraces()
	list := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for range spans {
		list.AppendEmpty()
	}
	require.NoError(c.t, c.next.ConsumeTraces(c.t.Context(), traces))
}

// get asks the server on one of the collector's sockets.
func (c *collector) get(t require.TestingT, socket, path string) (status int, body string) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", filepath.Join(c.dir, socket))
	}}}
	response, err := client.Get("http://localhost" + path)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

// assertCounted checks how many spans the API says that the causal processor has seen.
func (c *collector) assertCounted(spans int) {
	_, body := c.get(c.t, "api", "/underspan.v1.DashboardService/GetHealth?encoding=json&message={}")
	assert.Regexp(c.t, fmt.Sprintf(`"spans": ?"%d"`, spans), body)
}

func TestTwoCollectorsShareNothingAndEachOutlastsAReload(t *testing.T) {
	hub.ForgetHandover()
	a, b := startCollector(t), startCollector(t)
	a.send(3)
	b.send(5)
	a.hub.Switches.Set("ebpf", control.All, control.Off)
	a.assertCounted(3)
	b.assertCounted(5)
	assert.NotSame(t, a.hub.ExportBudget, b.hub.ExportBudget)

	before := a.hub
	a.reload()
	b.reload()
	a.send(1)
	a.assertCounted(4)
	b.assertCounted(5)
	assert.Equal(t, control.Off, a.hub.Switches.Of("ebpf")[control.All], "the reload undid the kill switch")
	assert.Empty(t, b.hub.Switches.Of("ebpf"))
	assert.Equal(t, []bool{false, true}, []bool{before.Evidence.Wanted(), a.hub.Evidence.Wanted()})
}

func TestHealthyWithoutProbes(t *testing.T) {
	const gate = "extension.healthcheck.useComponentStatus"
	for withStatus, want := range map[bool]string{false: "Server available", true: "no kernel probes"} {
		t.Run(fmt.Sprint(withStatus), func(t *testing.T) {
			require.NoError(t, featuregate.GlobalRegistry().Set(gate, withStatus))
			t.Cleanup(func() { assert.NoError(t, featuregate.GlobalRegistry().Set(gate, false)) })
			c := startCollector(t)
			// The extension is told that the collector is ready some time after the receivers have started.
			require.EventuallyWithT(t, func(t *assert.CollectT) {
				status, body := c.get(t, "health", "/")
				assert.Equal(t, http.StatusOK, status)
				assert.Contains(t, body, want)
			}, timeout, 10*time.Millisecond)
			c.send(1)
		})
	}
}

// onlyFactory is the host of a distribution that has one of our components.
type onlyFactory struct {
	component.Host
	kind    component.Kind
	factory component.Factory
}

func (h onlyFactory) GetFactory(kind component.Kind, name component.Type) component.Factory {
	if kind == h.kind && name == h.factory.Type() {
		return h.factory
	}
	return nil
}

func TestAnyOneOfOurFactoriesCanOwnTheHub(t *testing.T) {
	for kind, factories := range map[component.Kind][]component.Factory{
		component.KindReceiver:  {ebpfreceiver.NewFactory()},
		component.KindProcessor: {causalprocessor.NewFactory(), domainprocessor.NewFactory()},
		component.KindConnector: {evidenceconnector.NewFactory()},
		component.KindExporter:  {kernelstoreexporter.NewFactory(), neo4jexporter.NewFactory()},
		component.KindExtension: {apiextension.NewFactory()},
	} {
		for _, factory := range factories {
			host := onlyFactory{kind: kind, factory: factory}
			first, second := new(hub.Owner).Join(host), new(hub.Owner).Join(host)
			assert.Same(t, first.Hub, second.Hub, factory.Type())
			first.Leave()
			second.Leave()
		}
	}
}
