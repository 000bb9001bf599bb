package api

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAClientThatHasHungUpIsNotTakenForRoot(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	theirs, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	ours, err := listener.Accept()
	require.NoError(t, err)
	defer ours.Close()
	admission := NewAdmission(nil)
	require.NoError(t, admission.checkClient(ours))
	require.NoError(t, theirs.Close())
	assert.ErrorContains(t, admission.checkClient(ours), "not known")
	assert.ErrorContains(t, admission.checkClient(nil), "not known")
}

func TestContainersAreToldApartByTheirCgroups(t *testing.T) {
	const service = "/system.slice/underspan.service"
	a, b := "/system.slice/docker-"+strings.Repeat("a", 64)+".scope", "/kubepods/pod1/"+strings.Repeat("b", 64)
	for _, c := range []struct {
		theirs, ours string
		want         bool
	}{
		{"/user.slice/user-0.slice/session-1.scope", service, false},
		{service, a, false},
		{a + "/init.scope", a + service, false},
		{a, service, true},
		{b, a, true},
		{b + a, a, true},
		{"/lxc.payload.web/init.scope", service, true},
		{"/machine.slice/systemd-nspawn@web.service/payload", service, true},
	} {
		assert.Equal(t, c.want, isOtherContainer(c.theirs, c.ours), c)
	}
}
