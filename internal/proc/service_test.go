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
