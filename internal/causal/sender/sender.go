// Package sender says which connection delivered an OTLP request. The timeline
// knows who sent on it, which names the process when its SDK does not.
package sender

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"strings"

	"go.opentelemetry.io/collector/client"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

// Connection describes the connection on which a request came.
type Connection struct {
	// Address is the client's, and is invalid if unknown. Its port is 0 if only the host is known.
	Address netip.AddrPort
	// Server is our end of a TCP connection, if it is known.
	Server netip.AddrPort
	// Path is the Unix socket to which the client connected, or "".
	Path string
	// Relayed is set if the client says that it is another collector.
	Relayed bool
	// accepted is Server as the net package made it when the connection was accepted. Addresses are reused,
	// but that pointer is the connection's own.
	accepted *net.TCPAddr
}

type connectionKey struct{}

// Remember returns a request whose context has its connection. The stock HTTP
// server drops the client's port before a pipeline sees it.
func Remember(r *http.Request) *http.Request {
	address, _ := netip.ParseAddrPort(r.RemoteAddr) // invalid for a Unix socket
	c := connection(address, r.UserAgent())
	c.arrivedAt(r.Context().Value(http.LocalAddrContextKey))
	return r.WithContext(context.WithValue(r.Context(), connectionKey{}, c))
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
	var from netip.AddrPort
	switch address := client.FromContext(ctx).Addr.(type) {
	case *net.TCPAddr:
		from = address.AddrPort()
	case *net.IPAddr:
		ip, _ := netip.AddrFromSlice(address.IP)
		from = netip.AddrPortFrom(ip, 0)
	}
	c := connection(from, agent)
	if p, ok := peer.FromContext(ctx); ok {
		c.arrivedAt(p.LocalAddr)
	}
	return c
}

func (c *Connection) arrivedAt(address any) {
	switch address := address.(type) {
	case *net.UnixAddr:
		if address != nil {
			c.Path = address.Name
		}
	case *net.TCPAddr:
		c.Server, c.accepted = plain(address.AddrPort()), address
	}
}

func plain(address netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(address.Addr().Unmap().WithZone(""), address.Port())
}

// The OTLP exporters of every distribution send "NAME/VERSION (GOOS/GOARCH)".
var collectorAgent = regexp.MustCompile(` \((linux|darwin|windows)/\w+\)`)

func connection(address netip.AddrPort, agent string) Connection {
	return Connection{Address: plain(address), Relayed: strings.Contains(agent, " (") && collectorAgent.MatchString(agent)}
}
