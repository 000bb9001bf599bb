package addrspace

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/host/proc"
)

func TestOnlyPrivateReadOnlyCodeIsAFiles(t *testing.T) {
	code := proc.Mapping{Start: 0x7f00, End: 0x7fff, Offset: 0x2000, Name: "/lib/x.so", Executable: true}
	deleted, writable, shared, vdso := code, code, code, code
	deleted.Name, writable.Writable, shared.Shared, vdso.Name = "/lib/x.so (deleted)", true, true, "[vdso]"
	assert.Equal(t, Region{0x7f00, 0x7fff, 0x2000, "/lib/x.so", code}, regionOf(code))
	assert.Equal(t, regionOf(code), regionOf(deleted))
	assert.Equal(t, Region{Start: 0x7f00, End: 0x7fff}, regionOf(writable))
	assert.Equal(t, Region{Start: 0x7f00, End: 0x7fff}, regionOf(shared))
	assert.Equal(t, Region{Start: 0x7f00, End: 0x7fff, Name: "[vdso]"}, regionOf(vdso))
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
