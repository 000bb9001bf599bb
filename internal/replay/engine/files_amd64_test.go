package engine

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/recording"
)

func fileOf(path string, content recording.Content, data string) *recording.File {
	f := &recording.File{
		Path: path, Mode: unix.S_IFREG | 0o640, UID: os.Getuid(), GID: os.Getgid(), Modified: noon.UnixNano(), Content: content, Size: int64(len(data)),
	}
	if content == recording.Embedded {
		f.Data = []byte(data)
	}
	return f
}

func withFiles(files ...*recording.File) *recording.Recording {
	r := recordingOf()
	r.Files = files
	return r
}

func dirWith(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		require.NoError(t, os.WriteFile(dir+"/"+name, []byte("today's"), 0o700))
	}
	return dir
}

func TestFilesArePutBackAsTheyWereFound(t *testing.T) {
	dir := dirWith(t, "changed", "absent", "link")
	sub, link := fileOf(dir+"/sub", recording.Unopened, ""), fileOf(dir+"/link", recording.Unopened, "")
	sub.Mode, link.Mode, link.Target = unix.S_IFDIR|0o750, unix.S_IFLNK|0o777, "sub/big"
	start, rest := fileOf(dir+"/sub/big", recording.Embedded, "abc"), fileOf(dir+"/sub/big", recording.Embedded, "def")
	start.Size, rest.Size, rest.Offset = 6, 6, 3
	replayOf(t, withFiles(
		sub, link, start, rest, &recording.File{Path: dir + "/absent"},
		fileOf(dir+"/changed", recording.Unopened, "old"), fileOf(dir+"/changed", recording.Embedded, "old"),
	), Plan{})
	assert.Equal(t, "abcdef", contents(t, dir+"/link"))
	assert.Equal(t, "old", contents(t, dir+"/changed"))
	assert.NoFileExists(t, dir+"/absent")
	for path, mode := range map[string]os.FileMode{"/sub": os.ModeDir | 0o750, "/changed": 0o640} {
		info, err := os.Stat(dir + path)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode(), path)
		assert.Equal(t, noon, info.ModTime().UTC(), path)
	}
}

func TestAnOutsidersChangeComesAtItsTime(t *testing.T) {
	path := t.TempDir() + "/config"
	later := fileOf(path, recording.Embedded, "new")
	later.Time = 50 * ms
	g := replayOf(t, withFiles(fileOf(path, recording.Embedded, "first"), later), Plan{})
	g.sleep(49 * ms)
	assert.Equal(t, "first", contents(t, path))
	g.sleep(ms)
	assert.Equal(t, "new", contents(t, path))
}

func TestAnotherProgramIsToldWhichOfItsFilesWereReplaced(t *testing.T) {
	dir := dirWith(t, "live.py", "module.py", "libc.so")
	g := replayOf(t, withFiles(
		fileOf(dir+"/live.py", recording.Embedded, "old"), fileOf(dir+"/gone.live.py", recording.Embedded, "old"),
		fileOf(dir+"/module.py", recording.Embedded, "old"), fileOf(dir+"/libc.so", recording.Installed, "another"),
	), Plan{Command: []string{"fixed"}, Live: []string{"*live.py"}})
	for name, want := range map[string]string{"live.py": "today's", "gone.live.py": "old", "module.py": "old", "libc.so": "today's"} {
		assert.Equal(t, want, contents(t, dir+"/"+name), name)
	}
	require.Len(t, g.notes, 2)
	assert.Contains(t, g.notes[0], dir+"/libc.so is not the file that was recorded")
	assert.True(t, strings.HasSuffix(g.notes[1], "unless --live names them: "+dir+"/module.py"), g.notes[1])
}

func TestReadingAFileWhoseBytesAreMissingDiverges(t *testing.T) {
	for content, why := range map[recording.Content]string{recording.Unopened: "never opened it", recording.LeftOut: "leaves its bytes out"} {
		path := t.TempDir() + "/data"
		g := replayOf(t, withFiles(fileOf(path, content, "secret")), Plan{})
		assert.Len(t, contents(t, path), 6)
		g.must("open", path, unix.O_WRONLY)
		g.call("open", path, unix.O_RDONLY)
		assert.Contains(t, g.divergence, why)

		g = replayOf(t, withFiles(fileOf(path+"2", content, "secret")), Plan{})
		g.must("open", path+"2", unix.O_RDWR|unix.O_TRUNC)
		g.must("open", path+"2", unix.O_RDONLY)
	}
}

func TestARecordingMayHoldOnlyOrdinaryFiles(t *testing.T) {
	defer unix.Umask(unix.Umask(0))
	for _, path := range []string{"no-such-file", "/proc/no-such-file", "/dev/no-such-device"} {
		assert.ErrorIs(t, newEngine(withFiles(&recording.File{Path: path}), Plan{}, nil).restoreFiles(), recording.ErrCorrupt, path)
	}
}

func TestAFileOfProcGivesEachRecordedReadInTurn(t *testing.T) {
	const path = "/proc/loadavg"
	tail := received(2, "5\n")
	tail.Offset = 2
	first, second := streamOf(recording.Pseudo, path, 0, received(1, "0."), tail, received(3, "9\n")), streamOf(recording.Pseudo, path, 0, received(4, "7\n"))
	first.Local, second.Local = []byte(path), []byte(path)
	g := replayOf(t, recordingOf(first, second), Plan{})
	fd := g.must("openat", unix.AT_FDCWD, path, unix.O_RDONLY)
	assert.Equal(t, "0.5\n", g.read(fd))
	assert.Empty(t, g.read(fd))
	g.must("lseek", fd, 0, unix.SEEK_SET)
	assert.Equal(t, "9\n", g.read(fd))
	for range 2 { // the last opening serves any more
		assert.Equal(t, "7\n", g.read(g.must("open", path, unix.O_RDONLY)))
	}
}

func TestStatIsAnsweredFromTheRecordingOnlyInAnUnchangedRun(t *testing.T) {
	path := dirWith(t, "data") + "/data"
	for want, plan := range map[int64]Plan{failure(unix.EACCES): {}, 0: {Seed: 1}} {
		r := recordingOf()
		r.Answers = []*recording.Answer{{Asker: r.PID, Question: "stat " + path, Result: failure(unix.EACCES)}}
		assert.Equal(t, want, replayOf(t, r, plan).call("stat", path, new(unix.Stat_t)))
	}
}

func TestAnotherCommandsProgramAndScriptsComeFromThisMachine(t *testing.T) {
	dir := dirWith(t, "run", "fix[1].py", "data.csv")
	t.Chdir(dir)
	plan := Plan{Command: []string{"./run", "fix[1].py", "data.csv", "--flag"}}
	require.NoError(t, plan.locate())
	assert.Equal(t, []string{dir + "/run", dir + "/fix[1].py", "data.csv", "--flag"}, plan.Command)
	assert.Subset(t, plan.Live, []string{dir + "/run", dir + `/fix\[1].py`})
	assert.ErrorContains(t, (&Plan{Command: []string{"./missing"}}).locate(), "cannot run the command")
}
