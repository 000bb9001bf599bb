package proc

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const mapsLine = "7f00-7fff r-xp 00026000 fe:00 1234                       /opt/my  app/libx.so (deleted)"

func TestParseMapping(t *testing.T) {
	for line, want := range map[string]Mapping{
		mapsLine:                          {Start: 0x7f00, End: 0x7fff, Offset: 0x26000, Inode: 1234, Device: "fe:00", Name: "/opt/my  app/libx.so (deleted)", Executable: true},
		"1-2 rw-s 0 00:00 0 ":             {Start: 1, End: 2, Device: "00:00", Writable: true, Shared: true},
		"1-2 ---p 0 00:00 0  [anon:a /b]": {Start: 1, End: 2, Device: "00:00", Name: "[anon:a /b]"},
		"2-1 r-xp 0 00:00 0":              {},
		"1-2 r-x 0 00:00 0":               {},
		"1-2 r-xp 0 00:00":                {},
	} {
		got, ok := parseMapping(line)
		assert.Equal(t, want, got, line)
		assert.Equal(t, want != Mapping{}, ok, line)
	}
	assert.Equal(t, "/lib/x.so", Mapping{Name: "/lib/x.so (deleted)"}.Path())
	assert.Empty(t, Mapping{Name: "[anon:a /b]"}.Path())
}

func TestOurCodeIsMappedFromOurExecutable(t *testing.T) {
	pc := uint64(reflect.ValueOf(Mappings).Pointer())
	var last Mapping
	require.NoError(t, Mappings(os.Getpid(), func(m Mapping) bool {
		last = m
		return m.End <= pc
	}))
	self, err := Executable(os.Getpid())
	require.NoError(t, err)
	assert.Equal(t, self, last.Path())
	assert.True(t, last.Executable)
}

func FuzzMapping(f *testing.F) {
	f.Add(mapsLine)
	f.Fuzz(func(t *testing.T, line string) {
		if m, ok := parseMapping(line); ok {
			assert.Less(t, m.Start, m.End)
			assert.True(t, strings.HasSuffix(line, m.Name))
		}
	})
}
