package addrspace

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const line = "7f00-7fff r-xp 00026000 fe:00 1234                       /opt/my app/libx.so (deleted)"

func TestParseMapping(t *testing.T) {
	m, ok := parseMapping(line)
	require.True(t, ok)
	assert.Equal(t, mapping{0x7f00, 0x7fff, 0x26000, 1234, "fe:00", "/opt/my app/libx.so"}, m)
	for _, other := range []string{"7f00-7fff r-xp 0 00:00 0 [vdso]", "7f00-7fff rwxp 0 fe:00 1 /jit", "7f00-7fff r--p 0 fe:00 1 /a-xp b"} {
		_, ok = parseMapping(other)
		assert.False(t, ok, other)
	}
}

func TestAFileIsNamedByALinkToIt(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	link := t.TempDir() + "/link"
	require.NoError(t, os.Symlink(self, link))
	p, err := Open(os.Getpid())
	require.NoError(t, err)
	defer p.Close()
	files, err := p.Named(link)
	require.NoError(t, err)
	assert.Equal(t, self, files[0].Path)
	_, err = p.Named("/dev/null")
	assert.ErrorContains(t, err, "has not loaded")
}

func FuzzMapping(f *testing.F) {
	f.Add(line)
	f.Fuzz(func(t *testing.T, text string) {
		if m, ok := parseMapping(text); ok {
			assert.Less(t, m.start, m.end)
		}
		if r, ok := parseRegion(text); ok {
			assert.Less(t, r.Start, r.End)
		}
	})
}
