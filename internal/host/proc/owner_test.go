package proc

import (
	"net"
	"net/netip"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOwnerOf(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		listener, err := net.Listen("tcp", address)
		if err != nil && address == "[::1]:0" {
			continue // a machine may have no IPv6
		}
		require.NoError(t, err)
		defer listener.Close()
		conn, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		client, server := netip.MustParseAddrPort(conn.LocalAddr().String()), netip.MustParseAddrPort(conn.RemoteAddr().String())

		owner, err := OwnerOf(client, server)
		require.NoError(t, err)
		assert.EqualValues(t, os.Geteuid(), owner.User)
		_, err = OwnerOf(server, netip.AddrPortFrom(client.Addr(), 1))
		require.ErrorIs(t, err, ErrNoOwner, "a listener does not stand for a connection")
		_, err = OwnerOf(netip.AddrPortFrom(client.Addr(), 1), server)
		require.ErrorIs(t, err, ErrNoOwner)
		require.NoError(t, conn.Close())
		_, err = OwnerOf(client, server)
		require.ErrorIs(t, err, ErrNoOwner, "a closed socket is not root's")
	}
}

func FuzzOwner(f *testing.F) {
	answer := make([]byte, 16+inetMessageSize+12)
	answer[0], answer[16+68], answer[16+72], answer[16+74] = byte(len(answer)), 1, 12, inetCgroup
	f.Add(answer)
	f.Fuzz(func(t *testing.T, answer []byte) {
		if owner, err := parseOwner(answer); err != nil {
			assert.Zero(t, owner)
		}
	})
}
