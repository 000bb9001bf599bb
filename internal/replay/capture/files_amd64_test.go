package capture

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/recording"
)

// tree makes a directory. A file's contents are its name, and "a -> b" is a symbolic link.
func tree(t *testing.T, names ...string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for _, name := range names {
		name, target, isLink := strings.Cut(name, " -> ")
		require.NoError(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o700))
		if isLink {
			require.NoError(t, os.Symlink(target, dir+"/"+name))
		} else {
			require.NoError(t, os.WriteFile(dir+"/"+name, []byte(name), 0o600))
		}
	}
	return dir + "/"
}

// saved describes each record of a file under a directory.
func (g *rig) saved(dir string) (lines []string) {
	for _, f := range all[*recording.File](g) {
		line, under := strings.CutPrefix(f.Path, dir)
		switch kind := f.Mode & unix.S_IFMT; {
		case !under:
			continue
		case kind == 0:
			line += " absent"
		case kind == unix.S_IFDIR:
			line += "/"
		case kind == unix.S_IFLNK:
			line += " -> " + f.Target
		case f.Content == recording.Embedded:
			line += fmt.Sprintf("[%d:]=%.20s", f.Offset, f.Data)
		case f.Content == recording.LeftOut:
			line += " left out"
		}
		if f.Time != 0 {
			line += fmt.Sprint(" at ", f.Time)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestWhatEachCallSavesOfTheFiles(t *testing.T) {
	stat := new(unix.Stat_t)
	for name, c := range map[string]struct {
		program func(g *rig, dir string)
		want    []string
	}{
		"open saves the way there, and the bytes once": {func(g *rig, dir string) {
			g.must("open", dir+"link", unix.O_RDONLY)
			g.must("open", dir+"sub/../sub/b", unix.O_RDONLY)
		}, []string{"link -> sub/b", "sub/", "sub/b", "sub/b[0:]=sub/b"}},
		"stat saves no bytes":     {func(g *rig, dir string) { g.must("stat", dir+"link", stat) }, []string{"link -> sub/b", "sub/", "sub/b"}},
		"lstat stops at the link": {func(g *rig, dir string) { g.must("lstat", dir+"link", stat) }, []string{"link -> sub/b"}},
		"a loop of links ends":    {func(g *rig, dir string) { g.call("stat", dir+"loop", stat) }, []string{"loop -> loop"}},
		"a missing directory ends the walk": {func(g *rig, dir string) {
			g.call("open", dir+"no/such/file", unix.O_RDONLY)
		}, []string{"no absent"}},
		"what the program makes is its own": {func(g *rig, dir string) {
			g.must("mkdir", dir+"new", 0o700)
			g.write(g.must("creat", dir+"new/log", 0o600), "mine")
			g.must("open", dir+"new/log", unix.O_RDONLY)
		}, []string{"new absent"}},
		"a truncated file's bytes are not needed": {func(g *rig, dir string) {
			g.must("open", dir+"a", unix.O_WRONLY|unix.O_TRUNC)
			g.must("open", dir+"a", unix.O_RDONLY)
		}, []string{"a"}},
		"a renamed directory is saved whole": {func(g *rig, dir string) {
			g.must("rename", dir+"sub", dir+"moved")
			g.must("open", dir+"moved/b", unix.O_RDONLY)
		}, []string{"sub/", "sub/b", "sub/b[0:]=sub/b", "moved absent"}},
		"a mkdir that fails takes nothing over": {func(g *rig, dir string) {
			g.call("mkdir", dir+"sub", 0o700)
			g.must("open", dir+"sub/b", unix.O_RDONLY)
		}, []string{"sub/", "sub/b", "sub/b[0:]=sub/b"}},
		"a listing saves the entries": {func(g *rig, dir string) {
			g.must("getdents64", g.must("open", dir+"sub", unix.O_RDONLY), make([]byte, 999), 999)
		}, []string{"sub/", "sub/b"}},
		"exec saves the interpreter": {func(g *rig, dir string) {
			require.NoError(g.t, os.WriteFile(dir+"run", []byte("#!"+dir+"a\n"), 0o700))
			g.OmitPaths = []string{"run"}
			g.forced(0, "execve", dir+"run")
		}, []string{"run", "run left out", "a", "a[0:]=a"}},
	} {
		capture(t, Options{}, func(t *testing.T, g *rig) {
			dir := tree(t, "a", "sub/b", "link -> sub/b", "loop -> loop")
			c.program(g, dir)
			assert.Equal(t, c.want, g.saved(dir), name)
		})
	}
}

func TestAnOutsidersChangesAreSavedWithTheirTimes(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		dir := tree(t, "log")
		fd := g.must("open", dir+"log", unix.O_RDONLY)
		for _, text := range []string{"log+more", "rewritten and longer"} {
			time.Sleep(ms)
			require.NoError(t, os.WriteFile(dir+"log", []byte(text), 0o600))
			g.read(fd, 1)
		}
		time.Sleep(ms)
		require.NoError(t, os.Remove(dir+"log"))
		g.call("access", dir+"log", unix.F_OK)
		assert.Equal(t, []string{"log", "log[0:]=log", "log[3:]=+more at 1ms", "log[0:]=rewritten and longer at 2ms", "log absent at 3ms"}, g.saved(dir))
	})
}

func TestALargeFileIsSavedInPiecesOrLeftOut(t *testing.T) {
	capture(t, Options{MaxFile: batchBytes + 1}, func(t *testing.T, g *rig) {
		dir, fits := tree(t), bytes.Repeat([]byte("x"), batchBytes+1)
		require.NoError(t, errors.Join(os.WriteFile(dir+"fits", fits, 0o600), os.WriteFile(dir+"huge", append(fits, 0), 0o600)))
		g.must("open", dir+"fits", unix.O_RDONLY)
		g.must("open", dir+"huge", unix.O_RDONLY)
		assert.Equal(t, []string{"fits", "fits[0:]=xxxxxxxxxxxxxxxxxxxx", "fits[1048576:]=x", "huge", "huge left out"}, g.saved(dir))
		assert.Equal(t, []string{dir + "huge is not saved, since it has over 1048577 bytes (--max-file); a replay needs it in place"}, g.warnings)
	})
}

func TestOnlyASystemsProgramsAndLargeFilesCountAsInstalled(t *testing.T) {
	assert.True(t, installed(strings.NewReader("\x7fELF"), &recording.File{Path: "/usr/lib/libc.so"}))
	assert.True(t, installed(strings.NewReader("data"), &recording.File{Path: "/lib/modules.img", Size: largeFile}))
	assert.False(t, installed(strings.NewReader("data"), &recording.File{Path: "/usr/lib/os.py"}))
	assert.False(t, installed(strings.NewReader("\x7fELF"), &recording.File{Path: "/opt/app", Size: largeFile}))
}

func TestAFileOfProcIsAStreamOfItsReads(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		fd := g.must("open", "/proc/version", unix.O_RDONLY)
		g.read(fd, 5)
		g.read(fd, 8)
		g.call("open", "/proc/no-such-file", unix.O_RDONLY)
		assert.Equal(t, []*recording.Event{
			{Stream: 4, Data: []byte("Linux")}, {Stream: 4, Offset: 5, Data: []byte(" version")},
		}, all[*recording.Event](g))
		assert.Equal(t, "/proc/version", all[*recording.Stream](g)[0].Name)
		assert.Equal(t, []*recording.Answer{{Asker: os.Getpid(), Question: "open /proc/no-such-file", Result: -int64(unix.ENOENT)}}, all[*recording.Answer](g))
		assert.Empty(t, all[*recording.File](g))
	})
}
