package liveprobe

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRedact(f *testing.F) {
	f.Add("postgres://me:pw@db?password=", "4111 1111 1111 1111")
	f.Fuzz(func(t *testing.T, before, after string) {
		require.NotContains(t, newRedactor([]string{"hunter2"}).text(before+"hunter2"+after), "hunter2")
	})
}

func FuzzKernelFunctions(f *testing.F) {
	f.Add("ffffffff81000000 T vfs_read\nffffffff81000100 t vfs_read.cold\nffffffffc0000000 t nft_do\t[nf_tables]\n")
	f.Fuzz(func(t *testing.T, symbols string) {
		for _, name := range parseKernelFunctions(symbols) {
			require.Contains(t, symbols, name)
			require.False(t, isCold(name))
		}
	})
}

func TestAFunctionsColdFragmentAndPaddingAreNotListed(t *testing.T) {
	require.Equal(t, []string{"vfs_read"}, parseKernelFunctions("1 t vfs_read.cold\n2 T __pfx_vfs_read\n3 T vfs_read\n4 d vfs_read_count\n"))
}
