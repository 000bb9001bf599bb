package causalprocessor

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor/processortest"

	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
	"github.com/underspan/underspan/processor/causalprocessor/internal/metadata"
)

func TestBadTrustIsRefusedByItsKey(t *testing.T) {
	for key, trusted := range map[string]Trusted{
		"users":    {Users: []any{"root", 1000, "no such user"}},
		"cgroups":  {Cgroups: []string{"/system.slice/*.service", "/"}},
		"networks": {Networks: []string{"::1/128", "10.0.0.1"}},
		"ports":    {Ports: []int{4317, 0}},
	} {
		config := createDefaultConfig().(*Config)
		config.Senders.Trusted = trusted
		assert.Regexp(t, `^'senders.trusted.`+key+`' must list .*, not "(no such user|/|10.0.0.1|0)"$`, config.Validate())
	}
}

func TestAStrictCollectorTakesClaimsOnlyFromTrustedNetworks(t *testing.T) {
	r := newRig(t, func(c *Config) {
		c.Senders = Senders{Strict: true, Trusted: Trusted{Networks: []string{"10.1.0.0/16"}}}
	}).feed(slowSync(tt.New()))
	for address, want := range map[string]any{"10.1.2.3": nil, "10.2.2.3": "refused"} {
		in := batch(10, slow)
		in.ResourceSpans().At(0).Resource().Attributes().PutStr("host.name", tt.Host)
		require.NoError(t, r.ConsumeTraces(client.NewContext(t.Context(), client.Info{Addr: &net.IPAddr{IP: net.ParseIP(address)}}), in))
		assert.Equal(t, want, get(spansOf(in)[0], "causal.unexplained"), address)
	}
}

func TestOnlyNamesThatWouldPassForOursAreChanged(t *testing.T) {
	in, r := batch(99, slow, slow), newRig(t)
	require.NoError(t, spansOf(in)[0].Attributes().FromRaw(map[string]any{"kernel.name": "python3", "causal.model": "dag"}))
	require.NoError(t, spansOf(in)[1].Attributes().FromRaw(map[string]any{"causal.chain": []any{"sleep"}, "kernel.host": "a", "url.path": "/"}))
	require.NoError(t, r.ConsumeTraces(client.NewContext(t.Context(), client.Info{Addr: &net.IPAddr{IP: net.ParseIP("10.1.2.3")}}), in))
	assert.Subset(t, spansOf(in)[0].Attributes().AsRaw(), map[string]any{"kernel.name": "python3", "causal.model": "dag"})
	assert.Equal(t, map[string]any{"claimed.causal.chain": []any{"sleep"}, "claimed.kernel.host": "a", "url.path": "/",
		"causal.join": "none", "causal.unexplained": "no_probes", "causal.confidence": 0.0}, spansOf(in)[1].Attributes().AsRaw())
}

// A connector hands the application's connection on with the spans.
func TestOurOwnVerdictsPassASecondPipelineUnchanged(t *testing.T) {
	second := newRig(t).feed(slowSync(tt.New()))
	first, err := second.factory.CreateTraces(t.Context(), processortest.NewNopSettings(metadata.Type), second.sources.config, second)
	require.NoError(t, err)
	require.NoError(t, first.Start(t.Context(), second.host))
	defer func() { require.NoError(t, first.Shutdown(t.Context())) }()

	in := batch(10, slow)
	in.ResourceSpans().At(0).Resource().Attributes().PutStr("host.name", tt.Host)
	spansOf(in)[0].Attributes().PutStr("causal.root_cause", "forged")
	require.NoError(t, first.ConsumeTraces(client.NewContext(t.Context(), client.Info{Addr: &net.IPAddr{IP: net.ParseIP("10.1.2.3")}}), in))
	require.Equal(t, []ptrace.Traces{in}, second.out)
	assert.Equal(t, "disk.sync", get(spansOf(in)[0], "causal.root_cause"))
	assert.Equal(t, "forged", get(spansOf(in)[0], "claimed.causal.root_cause"))
	assert.Nil(t, get(spansOf(in)[0], "claimed.causal.join"))
}
