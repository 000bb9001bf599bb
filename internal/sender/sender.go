// Package sender says which connection delivered an OTLP request. The timeline
// knows who sent on it, which names the process when its SDK does not.
package sender

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"regexp"

	"go.opentelemetry.io/collector/client"
	"google.golang.org/grpc/metadata"
)

// Connection is the client's end of one.
type Connection struct {
	// Address is invalid if unknown. Its port is 0 if only the host is known.
	Address netip.AddrPort
	// Relayed is set if the client is another collector.
	Relayed bool
}

type connectionKey struct{}

// Remember returns a request whose context has its connection. The stock HTTP
// server drops the client's port before a pipeline sees it.
func Remember(r *http.Request) *http.Request {
	address, _ := netip.ParseAddrPort(r.RemoteAddr) // invalid for a Unix socket
	return r.WithContext(context.WithValue(r.Context(), connectionKey{}, connection(address, r.UserAgent())))
}

// Of returns the connection of the request that a context belongs to.
func Of(ctx context.Context) Connection {
	if c, ok := ctx.Value(connectionKey{}).(Connection); ok {
		return c
	}
	var agent string
	if agents := metadata.ValueFromIncomingContext(ctx, "user-agent"); len(agents) > 0 {
		agent = agents[0]
	}
	switch address := client.FromContext(ctx).Addr.(type) {
	case *net.TCPAddr:
		return connection(address.AddrPort(), agent)
	case *net.IPAddr:
		ip, _ := netip.AddrFromSlice(address.IP)
		return connection(netip.AddrPortFrom(ip, 0), agent)
	}
	return connection(netip.AddrPort{}, agent)
}

// The OTLP exporters of every distribution send "NAME/VERSION (GOOS/GOARCH)".
var collectorAgent = regexp.MustCompile(` \((linux|darwin|windows)/\w+\)`)

func connection(address netip.AddrPort, agent string) Connection {
	return Connection{
		Address: netip.AddrPortFrom(address.Addr().Unmap().WithZone(""), address.Port()),
		Relayed: collectorAgent.MatchString(agent),
	}
}
