package metrics

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzEnvironment(f *testing.F) {
	f.Add([]byte("A=b\x00OTEL_RESOURCE_ATTRIBUTES=k=v, service.name=caf%C3\x00OTEL_SERVICE_NAME=\x00"))
	f.Fuzz(func(t *testing.T, variables []byte) {
		name := serviceIn(variables)
		require.True(t, len(name) <= maxName && utf8.ValidString(name), "%q", name)
	})
}
