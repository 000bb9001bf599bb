package flight

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Whatever a name server answers, a replay's /etc/hosts gets addresses with names, and nothing else.
func FuzzHosts(f *testing.F) {
	answer := []byte("\x00\x01\x81\x80\x00\x01\x00\x01\x00\x00\x00\x00\x02db\x03lan\x00\x00\x01\x00\x01\xc0\x0c\x00\x01\x00\x01\x00\x00\x00\x09\x00\x04\x7f\x00\x00\x02")
	h := newHosts()
	h.learn(answer)
	require.Equal(f, "127.0.0.2 db.lan db\n", string(h.lines("search lan\n", nil)))
	f.Add(answer, "search lan\n")
	f.Fuzz(func(t *testing.T, datagram []byte, resolvConf string) {
		h := newHosts()
		h.learn(datagram)
		require.Regexp(t, `^([0-9a-f.:]+ [\w. -]+\n){0,16}$`, string(h.lines(resolvConf, nil)))
	})
}
