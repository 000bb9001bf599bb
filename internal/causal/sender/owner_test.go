package sender

import (
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnOwnerIsRememberedForItsConnectionAndNotForItsAddress(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	client, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	server, err := listener.Accept()
	require.NoError(t, err)
	defer server.Close()
	arrivedAt := func(local net.Addr) Connection {
		c := connection(server.RemoteAddr().(*net.TCPAddr).AddrPort(), "")
		c.arrivedAt(local)
		return c
	}

	owners := NewOwners()
	first, err := owners.Of(arrivedAt(server.LocalAddr()))
	require.NoError(t, err)
	assert.Equal(t, []any{uint32(os.Getuid()), false}, []any{first.User, first.Gone})
	require.NoError(t, client.Close())
	again, err := owners.Of(arrivedAt(server.LocalAddr()))
	require.NoError(t, err)
	assert.Same(t, first, again)

	sameAddress := *server.LocalAddr().(*net.TCPAddr)
	other, err := owners.Of(arrivedAt(&sameAddress))
	require.NoError(t, err)
	assert.True(t, other.Gone)
}
