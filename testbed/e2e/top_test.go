package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/testbed/internal/harness"
)

type topLink struct {
	PID      int     `json:"kernel.pid"`
	Name     string  `json:"kernel.thread.name"`
	Resource string  `json:"causal.resource"`
	Holder   int     `json:"causal.culprit.pid"`
	Thread   int     `json:"causal.culprit.tid"`
	Age      float64 `json:"age_ms"`
	AtLeast  bool    `json:"age_at_least"`
	Note     string
}

type topWait struct {
	topLink
	Chain    []string `json:"causal.chain"`
	TIDs     []int
	Links    []topLink
	Deadlock bool
	Folded   bool
}

type topFrame struct {
	Interval  float64 `json:"interval_ms"`
	Lost      int     `json:"lost_records"`
	Problems  []struct{ Problem, Fix string }
	Deadlocks [][]topLink
	Open      []topWait `json:"open_waits"`
	Processes []struct{ Threads []map[string]any }
}

// waitOf returns the most telling open wait of a process.
func (f topFrame) waitOf(t *testing.T, p *harness.Process) topWait {
	t.Helper()
	i := slices.IndexFunc(f.Open, func(w topWait) bool { return w.PID == p.Process.Pid })
	require.GreaterOrEqual(t, i, 0, "no open wait in %+v", f)
	return f.Open[i]
}

// topOf always has a --pid: no test may watch the node.
func topOf(first *harness.Process, others ...*harness.Process) []string {
	args := []string{"top", "--interval", "400ms"}
	for _, p := range append(others, first) {
		args = append(args, "--pid", strconv.Itoa(p.Process.Pid))
	}
	return args
}

func topOutput(t *testing.T, command []string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return string(out)
}

func topFrames(t *testing.T, out string) (frames []topFrame) {
	t.Helper()
	for line := range strings.Lines(out) {
		if strings.HasPrefix(line, "{") {
			frames = append(frames, topFrame{})
			require.NoError(t, json.Unmarshal([]byte(line), &frames[len(frames)-1]))
		}
	}
	return frames
}

func look(t *testing.T, first *harness.Process, others ...*harness.Process) topFrame {
	t.Helper()
	frames := topFrames(t, topOutput(t, slices.Concat([]string{harness.Underspan()}, topOf(first, others...), []string{"--json"})))
	require.Len(t, frames, 1, "without a terminal there is one frame")
	return frames[0]
}

// untraced starts a program that says "ready" just before it hangs.
func untraced(t *testing.T, command ...string) *harness.Process {
	t.Helper()
	p := harness.Background(t, nil, command...)
	t.Cleanup(func() { _ = p.Process.Kill() }) // a stopped one would outlast SIGTERM
	require.NoError(t, p.AwaitOutput("ready"))
	return p
}

func script(t *testing.T, code string, args ...string) *harness.Process {
	t.Helper()
	harness.Need(t, harness.Python())
	return untraced(t, append([]string{harness.Python(), "-c", `
import ctypes, fcntl, os, select, signal, socket, struct, sys, threading, time
def ready(): print("ready", flush=True)
def child(work):
    if pid := os.fork(): return pid
    ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
    work()
    os._exit(0)
` + code}, args...)...)
}

func mutexes(t *testing.T) string {
	t.Helper()
	harness.Need(t)
	program := filepath.Join(t.TempDir(), "mutexes")
	out, err := exec.Command("gcc", "-O1", "-Wall", "-Werror", "-pthread", "-o", program, "testdata/hung/mutexes.c").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

func TestTopFindsADeadlockThatBeganBeforeIt(t *testing.T) {
	t.Parallel()
	program := mutexes(t)
	for name, command := range map[string][]string{
		"plain":           {program, "plain", "500"},
		"recursive":       {program, "recursive", "3"},
		"inherit":         {program, "inherit", "3"},
		"robust":          {program, "robust", "3"},
		"a PID namespace": {"unshare", "--pid", "--kill-child", program, "plain", "3"},
	} {
		t.Run(name, func(t *testing.T) {
			f := look(t, untraced(t, command...))
			require.Len(t, f.Deadlocks, 1)
			ring := f.Deadlocks[0]
			require.Len(t, ring, 2)
			assert.ElementsMatch(t, []string{"left", "right"}, []string{ring[0].Name, ring[1].Name})
			assert.NotEqual(t, ring[0].Resource, ring[1].Resource)
			assert.True(t, ring[0].AtLeast)
			assert.GreaterOrEqual(t, ring[0].Age, f.Interval)

			joiner := f.Open[slices.IndexFunc(f.Open, func(w topWait) bool { return w.Name == "mutexes" })]
			assert.True(t, joiner.Deadlock)
			assert.Equal(t, []string{"lock.futex", "lock.futex", "lock.futex"}, joiner.Chain)
			assert.Equal(t, "left", joiner.Links[1].Name)

			pool := f.Open[len(f.Open)-1]
			assert.Equal(t, command[len(command)-1], strconv.Itoa(len(pool.TIDs)))
			assert.Zero(t, pool.Holder)
			assert.Contains(t, pool.Links[0].Note, "unknown")
		})
	}
	t.Run("as text", func(t *testing.T) {
		text := topOutput(t, append([]string{harness.Underspan()}, topOf(untraced(t, program, "plain", "40"))...))
		t.Log(text)
		assert.Regexp(t, `DEADLOCK: a ring of 2 threads\n.* left .*lock.futex.*\n +held by right`, text)
		assert.Regexp(t, `\(40 idle\) +lock 100%`, text)
	})
	t.Run("a timeout will break it", func(t *testing.T) {
		f := look(t, untraced(t, program, "timed", "0"))
		assert.Empty(t, f.Deadlocks)
		assert.Contains(t, fmt.Sprint(f.Open), "they wait for each other")
	})
}

func TestTopFollowsAChainOfFileLocks(t *testing.T) {
	t.Parallel()
	for kind, lock := range map[string]string{
		"flock": "fcntl.flock(f, fcntl.LOCK_EX)",
		"POSIX": "fcntl.lockf(f, fcntl.LOCK_EX)",
		"OFD":   "fcntl.fcntl(f, fcntl.F_OFD_SETLKW, struct.pack('hhqqq', fcntl.F_WRLCK, 0, 0, 0, 0))",
	} {
		t.Run(kind, func(t *testing.T) {
			code := `
files = [open(path, "w") for path in sys.argv[1:]]
for f in files:
    ` + lock + `
    ready()
time.sleep(600)`
			dir := t.TempDir()
			a, b, c := filepath.Join(dir, "a"), filepath.Join(dir, "b"), filepath.Join(dir, "c")
			holder, middle, last := script(t, code, a), script(t, code, b, a), script(t, code, c, b)
			w := look(t, last, middle, holder).waitOf(t, last)
			require.Equal(t, []string{"lock.file", "lock.file", "sleep"}, w.Chain)
			assert.Equal(t, []string{b, a}, []string{w.Links[0].Resource, w.Links[1].Resource})
			assert.Equal(t, middle.Process.Pid, w.Links[0].Holder)
			assert.Equal(t, holder.Process.Pid, w.Holder)

			w = look(t, last).waitOf(t, last)
			assert.Equal(t, []string{"lock.file"}, w.Chain, "an outsider ends the chain")
			if kind == "OFD" {
				assert.Contains(t, w.Links[0].Note, "unknown")
			} else {
				assert.Equal(t, middle.Process.Pid, w.Holder)
			}
		})
	}
}

const endpoint = `
unix = sys.argv[1].startswith("/")
family = socket.AF_UNIX if unix else socket.AF_INET
address = sys.argv[1] if unix else ("127.0.0.1", int(sys.argv[1].split(":")[1]))
s = socket.socket(family)
`

func TestTopFollowsARequestIntoItsLocalPeer(t *testing.T) {
	t.Parallel()
	const sleeps, spins = "c = s.accept()[0]; c.recv(9); time.sleep(600)", "c = s.accept()[0]\nwhile True: pass"
	for name, c := range map[string]struct {
		unix           bool
		server, client string
		chain          []string
	}{
		"recv":   {false, sleeps, "s.recv(1)", []string{"net.peer", "sleep"}},
		"poll":   {false, sleeps, "s.settimeout(600); s.recv(1)", []string{"net.peer", "sleep"}},
		"select": {false, sleeps, "select.select([s], [], [])", []string{"net.peer", "sleep"}},
		"epoll": {false, sleeps, "e = select.epoll(); pair = socket.socketpair()\nfor fd in pair[0], s: e.register(fd, select.EPOLLIN)\ne.poll()",
			[]string{"net.peer", "sleep"}},
		"full":             {false, sleeps, "s.sendall(bytes(64 << 20))", []string{"net.backpressure", "sleep"}},
		"unaccepted":       {false, "time.sleep(600)", "s.recv(1)", []string{"net.accept_queue", "sleep"}},
		"Unix":             {true, sleeps, "s.recv(1)", []string{"net.peer", "sleep"}},
		"Unix, unaccepted": {true, "time.sleep(600)", "s.recv(1)", []string{"net.accept_queue", "sleep"}},
		"busy":             {false, spins, "s.recv(1)", nil},
	} {
		t.Run(name, func(t *testing.T) {
			address := harness.FreeAddress()
			if c.unix {
				address = filepath.Join(openDir(t), "s")
			}
			server := script(t, endpoint+"s.bind(address); s.listen(); ready()\n"+c.server, address)
			client := script(t, endpoint+"s.connect(address); s.send(b'ask'); ready()\n"+c.client, address)
			w := look(t, client, server).waitOf(t, client)
			if c.chain != nil {
				assert.Equal(t, c.chain, w.Chain)
			} else if assert.Len(t, w.Chain, 2) {
				assert.Contains(t, []string{"cpu.user", "cpu.contention"}, w.Chain[1])
			}
			assert.False(t, w.Folded)
			assert.Equal(t, address, w.Links[0].Resource)
			assert.Equal(t, server.Process.Pid, w.Links[0].Holder)
		})
	}
	t.Run("which of many threads is not guessed", func(t *testing.T) {
		address := harness.FreeAddress()
		server := script(t, endpoint+"threading.Thread(target=time.sleep, args=[600]).start(); s.bind(address); s.listen(); ready()\n"+sleeps, address)
		client := script(t, endpoint+"s.connect(address); s.send(b'ask'); ready(); s.recv(1)", address)
		w := look(t, client, server).waitOf(t, client)
		assert.Equal(t, []string{"net.peer"}, w.Chain)
		assert.Equal(t, server.Process.Pid, w.Holder)
		assert.Zero(t, w.Thread)
	})
	t.Run("in another network namespace", func(t *testing.T) {
		p := script(t, `
assert ctypes.CDLL(None).unshare(0x40000000) == 0  # CLONE_NEWNET
fcntl.ioctl(socket.socket().detach(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
s = socket.create_server(("127.0.0.1", 0))
child(lambda: (s.accept(), time.sleep(600)))
c = socket.create_connection(s.getsockname()); ready(); c.recv(1)`)
		assert.Equal(t, []string{"net.peer", "sleep"}, look(t, p).waitOf(t, p).Chain)
	})
}

func TestTopFollowsAFullPipe(t *testing.T) {
	t.Parallel()
	t.Run("to a slow reader", func(t *testing.T) {
		p := script(t, "r, w = os.pipe(); child(lambda: time.sleep(600)); os.close(r); ready(); os.write(w, bytes(1 << 20))")
		w := look(t, p).waitOf(t, p)
		require.Equal(t, []string{"pipe.backpressure", "sleep"}, w.Chain)
		assert.Contains(t, w.Links[0].Resource, "pipe:[")
		assert.NotContains(t, []int{0, p.Process.Pid}, w.Holder)
	})
	t.Run("to a parent that waits for the writer", func(t *testing.T) {
		p := script(t, "r, w = os.pipe(); pid = child(lambda: (os.close(r), os.write(w, bytes(1 << 20)))); ready(); os.waitpid(pid, 0)")
		f := look(t, p)
		assert.Len(t, f.Deadlocks, 1)
		assert.Equal(t, []string{"process.child", "pipe.backpressure"}, f.waitOf(t, p).Chain)
	})
}

func TestTopShowsABusyProcessAndEscapesItsName(t *testing.T) {
	p := script(t, "ctypes.CDLL(None).prctl(15, b'a\\x1b[2Jb'); ready()\nwhile True: pass")
	f := look(t, p)
	thread := f.Processes[0].Threads[0]
	assert.Equal(t, false, thread["idle"])
	assert.Contains(t, []any{"cpu.user", "cpu.contention"}, thread["causal.root_cause"])
	assert.Positive(t, thread["kernel.time.user_ms"])
	var sum float64
	for key, value := range thread {
		if strings.HasPrefix(key, "kernel.time.") {
			sum += value.(float64)
		}
	}
	assert.InEpsilon(t, f.Interval, sum, 0.05)

	text := topOutput(t, append([]string{harness.Underspan()}, topOf(p)...))
	assert.Contains(t, text, `a\x1b[2Jb`)
	assert.NotContains(t, text, "\x1b")
}

func TestTopShowsAStoppedProcess(t *testing.T) {
	t.Parallel()
	t.Run("by a signal", func(t *testing.T) {
		p := script(t, "ready(); os.kill(os.getpid(), signal.SIGSTOP)")
		f := look(t, p)
		assert.Equal(t, []string{"process.stopped"}, f.waitOf(t, p).Chain)
		assert.Contains(t, f.waitOf(t, p).Links[0].Note, "SIGCONT")
		assert.Positive(t, f.Processes[0].Threads[0]["kernel.time.throttled_ms"])
	})
	t.Run("by a tracer", func(t *testing.T) {
		p := script(t, `
os.waitpid(child(lambda: (ctypes.CDLL(None).ptrace(0, 0, 0, 0), os.kill(os.getpid(), signal.SIGSTOP))), 0)
ready(); time.sleep(600)`)
		w := look(t, p).Open[0]
		assert.Equal(t, []string{"process.stopped", "sleep"}, w.Chain)
		assert.Equal(t, p.Process.Pid, w.Holder)
	})
}

func TestTopNamesNoHolderOfAPythonLock(t *testing.T) {
	t.Parallel()
	p := script(t, "lock = threading.Lock(); lock.acquire(); ready(); lock.acquire()")
	f := look(t, p)
	w := f.waitOf(t, p)
	assert.Empty(t, f.Deadlocks)
	assert.False(t, w.Folded)
	assert.Zero(t, w.Holder)
	assert.Contains(t, w.Links[0].Note, "the holder is unknown")
}

func TestTopReportsLostRecordsAndEndsWithItsTargets(t *testing.T) {
	p := script(t, `
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1]); ready(); signal.sigwait([signal.SIGUSR1])
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
a, b = os.pipe(), os.pipe()
def echo():
    while True: os.write(b[1], os.read(a[0], 1))
child(echo)
for _ in range(80000): os.write(a[1], b"x"); os.read(b[0], 1)`)
	top := harness.Background(t, nil, slices.Concat([]string{harness.Underspan()}, topOf(p), []string{"--json", "--count", "0"})...)
	t.Cleanup(func() { _ = top.Process.Kill() })
	require.NoError(t, top.AwaitOutput("open_waits"))
	require.NoError(t, top.Process.Signal(syscall.SIGSTOP))
	require.NoError(t, p.Process.Signal(syscall.SIGUSR1))
	require.NoError(t, p.Wait())
	require.NoError(t, top.Process.Signal(syscall.SIGCONT))
	require.NoError(t, top.Wait())
	assert.True(t, slices.ContainsFunc(topFrames(t, top.Output()), func(f topFrame) bool { return f.Lost > 0 }))
	assert.Contains(t, top.Output(), "kernel records were lost")
	assert.Contains(t, top.Output(), "No watched process is left")

	out, err := exec.Command(harness.Underspan(), topOf(p)...).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), fmt.Sprint("there is no process with pid ", p.Process.Pid))
}

func TestTopSaysWhichPrivilegesItLacks(t *testing.T) {
	t.Parallel()
	p := untraced(t, mutexes(t), "plain", "0")
	command := append(asNobody(t), topOf(p)...)
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "grant CAP_BPF and CAP_PERFMON")

	text := topOutput(t, append(asNobody(t, "bpf", "perfmon"), topOf(p)...))
	assert.Contains(t, text, "lock.futex")
	assert.Contains(t, text, "grant CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH")
	assert.NotContains(t, text, "DEADLOCK")

	assert.Contains(t, topOutput(t, append(asNobody(t, "bpf", "perfmon", "sys_ptrace", "dac_read_search"), topOf(p)...)), "DEADLOCK")
}

func TestTopRedrawsAtATerminalAndGivesItBack(t *testing.T) {
	t.Parallel()
	const rows, columns, home, leave = 10, 60, "\x1b[H", "\x1b[?1049l"
	p := untraced(t, mutexes(t), "plain", "3")
	for _, key := range []string{"q", "\x03"} {
		keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
		require.NoError(t, err)
		defer keyboard.Close()
		fd := int(keyboard.Fd())
		require.NoError(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
		require.NoError(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns}))
		number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
		require.NoError(t, err)
		terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
		require.NoError(t, err)
		before, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		require.NoError(t, err)

		top := exec.CommandContext(t.Context(), harness.Underspan(), append(topOf(p), "--duration", harness.MaxWait.String())...)
		top.Env, top.Stdin, top.Stdout, top.Stderr = []string{"TERM=xterm"}, terminal, terminal, terminal
		top.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		require.NoError(t, top.Start())
		require.NoError(t, terminal.Close())
		var shown bytes.Buffer
		for strings.Count(shown.String(), "DEADLOCK") < 2 {
			_, err := io.CopyN(&shown, keyboard, 1)
			require.NoError(t, err, shown.String())
		}
		_, err = keyboard.WriteString(key)
		require.NoError(t, err)
		_, _ = shown.ReadFrom(keyboard) // it ends in EIO
		require.NoError(t, top.Wait())

		screens, left, found := strings.Cut(shown.String(), leave)
		require.True(t, found)
		assert.Contains(t, left, "DEADLOCK")
		assert.Less(t, strings.Count(screens, home), 100, "the key ended it, and not the duration")
		lines := strings.Split(strings.NewReplacer("\x1b[2K", "", "\x1b[J", "").Replace(strings.Split(screens, home)[2]), "\r\n")
		assert.LessOrEqual(t, len(lines), rows)
		for _, line := range lines {
			assert.LessOrEqual(t, len(line), columns, line)
		}
		after, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		require.NoError(t, err)
		assert.Equal(t, before, after)
	}
}
