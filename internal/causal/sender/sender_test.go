package sender

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/client"
	"google.golang.org/grpc/metadata"
)

func TestOf(t *testing.T) {
	const sdk, collector = "OTel-OTLP-Exporter-Python/1.30.0", "OpenTelemetry Collector Contrib/0.120.0 (linux/amd64) grpc-go/1.70.0"
	parse := netip.MustParseAddrPort
	for _, c := range []struct {
		from  net.Addr
		agent string
		want  Connection
	}{
		{&net.TCPAddr{IP: net.ParseIP("127.0.0.1"), Port: 4000}, sdk, Connection{Address: parse("127.0.0.1:4000")}},
		{&net.TCPAddr{IP: net.ParseIP("fe80::1"), Port: 4000, Zone: "eth0"}, "", Connection{Address: parse("[fe80::1]:4000")}},
		{&net.TCPAddr{IP: net.ParseIP("10.0.0.2"), Port: 4000}, collector, Connection{Address: parse("10.0.0.2:4000"), Relayed: true}},
		{&net.UnixAddr{Name: "@"}, sdk, Connection{}},
		{&net.UnixAddr{Name: "@"}, collector, Connection{Relayed: true}},
	} {
		ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs("user-agent", c.agent))
		assert.Equal(t, c.want, Of(client.NewContext(ctx, client.Info{Addr: c.from})), "gRPC from %s", c.from)

		r := httptest.NewRequest(http.MethodPost, "/v1/traces", http.NoBody)
		r.RemoteAddr = c.from.String()
		r.Header.Set("User-Agent", c.agent)
		assert.Equal(t, c.want, Of(Remember(r).Context()), "HTTP from %s", c.from)
	}
	hostOnly := client.NewContext(t.Context(), client.Info{Addr: &net.IPAddr{IP: net.ParseIP("10.0.0.2")}})
	assert.Equal(t, Connection{Address: parse("10.0.0.2:0")}, Of(hostOnly))
	assert.Zero(t, Of(t.Context()))
}
