package proc

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzService(f *testing.F) {
	f.Add("PATH=/bin\x00OTEL_RESOURCE_ATTRIBUTES=a=%, service.name = pay%20ments")
	f.Fuzz(func(t *testing.T, variables string) {
		assert.Equal(t, "own", serviceIn(variables+"\x00OTEL_SERVICE_NAME=own"))
		assert.Equal(t, "a b", serviceIn(variables+"\x00OTEL_SERVICE_NAME=\x00OTEL_RESOURCE_ATTRIBUTES=x=y, service.name=a%20b"))
	})
}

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
		assert.Equal(t, want, serviceIn(variables), variables)
	}
}
