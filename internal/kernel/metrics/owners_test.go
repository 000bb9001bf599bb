package metrics

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/kernel/probe"
)

func TestWhoseServiceAProcessIs(t *testing.T) {
	id := strings.Repeat("ab", 32)
	r := newRig(roomy)
	r.Name(noPID, 0, "shop")
	r.Name(noPID+1, 0, "unknown_service:node")
	for i, o := range []probe.Owner{
		{PID: noPID, Executable: "python3"},
		{PID: noPID + 1, Executable: "node"},
		{Executable: "convert", Ancestor: 10},
		{Executable: "redis", Ancestor: 10, Cgroups: [2]string{"/", "/docker/" + strings.Repeat("0", 64) + "/docker/" + id}},
		{Executable: "postgres", Cgroups: [2]string{"/system.slice/postgresql@15-main.service"}},
		{Executable: "loop", Ancestor: 15},
	} {
		r.kernel.owners[probe.OwnerID(10+i)] = o
		r.count(probe.OwnerID(10+i), probe.TCPResent, 0, uint64(i))
	}
	assert.Equal(t, []string{"loop 5", "node 1", "postgresql 4", "redis " + id + " 3", "shop 0", "shop 2"}, lines(r.after(t, time.Second, tcpResent.name)))
}
