package proc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const kallsyms = "10 T __pfx_read\n20 T read\n30 D data\n00 t hidden\nc0 t ext4_sync\t[ext4]\ncut\n"

func TestOnlyFunctionsAreListed(t *testing.T) {
	var got []string
	require.NoError(t, parseKernelFunctions(strings.NewReader(kallsyms), func(f KernelFunction) bool {
		got = append(got, fmt.Sprintf("%x %s%s", f.Address, f.Name, f.Module))
		return true
	}))
	assert.Equal(t, []string{"20 read", "0 hidden", "c0 ext4_sync[ext4]"}, got)
}

func FuzzKernelFunctions(f *testing.F) {
	f.Add(kallsyms)
	f.Fuzz(func(t *testing.T, text string) {
		_ = parseKernelFunctions(strings.NewReader(text), func(f KernelFunction) bool {
			return assert.NotEmpty(t, f.Name) && assert.Contains(t, text, string(f.Name))
		})
	})
}
