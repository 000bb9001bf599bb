package metrics

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/probe"
)

var environments = map[string]string{
	"":                                     "",
	"HOME=/\x00OTEL_SERVICE_NAME=shop\x00": "shop",
	"MY_OTEL_SERVICE_NAME=shop":            "",
	"OTEL_RESOURCE_ATTRIBUTES=a=b, service.name = my%20shop,c=d":         "my shop",
	"OTEL_RESOURCE_ATTRIBUTES=service.name=100%":                         "100%",
	"OTEL_SERVICE_NAME=shop\x00OTEL_RESOURCE_ATTRIBUTES=service.name=no": "shop",
	"OTEL_SERVICE_NAME=\x00OTEL_RESOURCE_ATTRIBUTES=service.name=shop":   "shop",
}

func TestTheServiceInAnEnvironment(t *testing.T) {
	for variables, want := range environments {
		assert.Equal(t, want, serviceIn([]byte(variables)), variables)
	}
}

func FuzzServiceIn(f *testing.F) {
	for variables := range environments {
		f.Add([]byte(variables))
	}
	f.Fuzz(func(t *testing.T, variables []byte) {
		name := serviceIn(variables)
		assert.True(t, len(name) <= maxName && utf8.ValidString(name))
	})
}

func TestWhoseServiceAProcessIs(t *testing.T) {
	id := strings.Repeat("ab", 32)
	r := newRig(roomy)
	r.Name(noPID, 0, "shop")
	r.Name(noPID+1, 0, "unknown_service:node")
	for i, o := range []probe.Owner{
		{PID: noPID, Executable: "python3"},
		{PID: noPID + 1, Executable: "node"},
		{Executable: "convert", Elder: 10},
		{Executable: "redis", Elder: 10, Cgroups: [2]string{"/", "/docker/" + strings.Repeat("0", 64) + "/docker/" + id}},
		{Executable: "postgres", Cgroups: [2]string{"/system.slice/postgresql@15-main.service"}},
		{Executable: "loop", Elder: 15},
	} {
		r.kernel.owners[probe.OwnerID(10+i)] = o
		r.count(probe.OwnerID(10+i), probe.TCPResent, 0, uint64(i))
	}
	assert.Equal(t, []string{"loop 5", "node 1", "postgresql 4", "redis " + id + " 3", "shop 0", "shop 2"}, lines(r.after(t, time.Second, tcpResent.name)))
}
