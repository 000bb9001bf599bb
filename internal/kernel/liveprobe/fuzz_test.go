package liveprobe

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRedact(f *testing.F) {
	f.Add("postgres://me:pw@db?password=", "4111 1111 1111 1111")
	f.Fuzz(func(t *testing.T, before, after string) {
		require.NotContains(t, newRedactor([]string{"hunter2"}).text(before+"hunter2"+after), "hunter2")
	})
}

func TestAFunctionsColdFragmentIsNotListed(t *testing.T) {
	names, err := kernelFunctions()
	require.NoError(t, err)
	require.True(t, slices.Contains(names, "vfs_read"))
	require.False(t, slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, ".cold") }))
}
