package engine

import (
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/fault"
	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/ptracer/ptracertest"
	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/internal/replay/sandbox"
)

// unanswered is the result of a call at which the replay ended.
const unanswered = math.MinInt64

// rig is an engine with a simulated program, which the test plays.
type rig struct {
	*engine
	t       *testing.T
	main    *ptracertest.Thread
	program []*ptracertest.Thread
}

// rigs counts those that were made. With no network namespace, each needs abstract addresses of its own.
var rigs int

func replayOf(t *testing.T, r *recording.Recording, plan Plan) *rig {
	g := &rig{engine: newEngine(r, plan, &sandbox.Sandbox{}), t: t, main: ptracertest.New(t)}
	g.tracer, g.program = &ptracer.Tracer{}, []*ptracertest.Thread{g.main}
	rigs++
	g.names = os.Getpid()<<32 | rigs<<10
	defer unix.Umask(unix.Umask(0))
	require.NoError(t, g.restoreFiles())
	g.adopt(g.main.Task, r.PID)
	t.Cleanup(func() {
		for _, k := range g.sockets {
			if k.conn != nil {
				g.hangUp(k.conn)
			}
		}
	})
	return g
}

func withFaults(t *testing.T, lines ...string) Plan {
	faults, err := fault.ReadScenario(strings.NewReader(strings.Join(lines, "\n")))
	require.NoError(t, err)
	return Plan{Faults: faults}
}

func (g *rig) addThread(recorded int) *ptracertest.Thread {
	th := g.main.Sibling()
	g.adopt(th.Task, recorded)
	g.program = append(g.program, th)
	return th
}

// step hands the engine each thread's next stop, and says whether there was any.
func (g *rig) step() (stopped bool) {
	for _, th := range g.program {
		if stop := th.Next(); stop.Cause != ptracer.None {
			g.handle(stop)
			stopped = true
		}
	}
	return stopped
}

// await is engine.run for simulated threads. It returns the result of a thread's call.
func (g *rig) await(th *ptracertest.Thread) int64 {
	for range 100_000 {
		switch stopped := g.step(); {
		case g.divergence != "" || g.window != nil && g.window.over:
			return unanswered
		case th.Done():
			return th.Result()
		case !stopped:
			g.idle()
		}
	}
	require.FailNow(g.t, "the call never returned", "%s at %v", th.Task.Call.Name, g.now)
	return 0
}

func (g *rig) call(name string, args ...any) int64 {
	g.main.Start(name, args...)
	return g.await(g.main)
}

func (g *rig) must(name string, args ...any) int64 {
	g.t.Helper()
	result := g.call(name, args...)
	require.GreaterOrEqual(g.t, result, int64(0), "%s: %s", name, g.divergence)
	return result
}

func (g *rig) sleep(d time.Duration) int64 {
	return g.call("nanosleep", new(unix.NsecToTimespec(int64(d))), nil)
}

func (g *rig) write(fd int64, data string) int64 { return g.call("write", fd, data, len(data)) }

func (g *rig) read(fd int64) string {
	g.t.Helper()
	buffer := make([]byte, 256)
	return string(buffer[:g.must("read", fd, buffer, len(buffer))])
}

func (g *rig) connectTo(kind int, peer string) (fd, result int64) {
	address := ptracertest.Address(peer)
	fd = g.must("socket", ptracer.Family(address), kind, 0)
	return fd, g.call("connect", fd, address, len(address))
}

func (g *rig) open(peer string) int64 {
	g.t.Helper()
	fd, result := g.connectTo(unix.SOCK_STREAM, peer)
	require.Zero(g.t, result, g.divergence)
	return fd
}

func (g *rig) ask(fd int64, request string) string {
	g.t.Helper()
	require.EqualValues(g.t, len(request), g.write(fd, request), g.divergence)
	return g.read(fd)
}

func (g *rig) serve(on string) int64 {
	address := ptracertest.Address(on)
	fd := g.must("socket", ptracer.Family(address), unix.SOCK_STREAM, 0)
	g.must("bind", fd, address, len(address))
	g.must("listen", fd, 1)
	return fd
}

func (g *rig) poll(fd int64, events int16, timeout int) int64 {
	return g.call("poll", []unix.PollFd{{Fd: int32(fd), Events: events}}, 1, timeout)
}

var failure = ptracer.Failure

func TestTheRecordingsOwnGapsAreReported(t *testing.T) {
	r := recordingOf()
	r.End.Incomplete, r.Notes = "it reached its size cap", []*recording.Note{{Text: "it used inotify"}, {Text: "it used inotify"}}
	assert.Equal(t, []string{"the recording is incomplete: it reached its size cap", "when it was recorded, it used inotify"}, replayOf(t, r, Plan{}).result().Notes)
}

func TestCallsThatCannotBeReplayed(t *testing.T) {
	g := replayOf(t, recordingOf(), Plan{})
	assert.Equal(t, failure(unix.ENOSYS), g.call("io_uring_setup"))
	assert.Empty(t, g.divergence)
	assert.EqualValues(t, unanswered, g.call("mq_open"))
	assert.Regexp(t, `^at 0s, mq_open\(\) in process \d+: a POSIX message queue cannot be replayed$`, g.divergence)
}

func TestAFaultMakesANativeCallTrapped(t *testing.T) {
	fdatasync := &ptracer.Row{Name: "fdatasync", Family: "fsync"}
	assert.False(t, newEngine(recordingOf(), Plan{}, nil).traps(fdatasync))
	assert.True(t, newEngine(recordingOf(), withFaults(t, "fail syscall=fsync,errno=EIO"), nil).traps(fdatasync))
}

func TestQueriesAreAnsweredInOrderAndThenRepeated(t *testing.T) {
	r := recordingOf()
	r.Answers = []*recording.Answer{
		{Asker: r.PID, Question: "getcpu ", Data: []byte{3, 0, 0, 0}},
		{Asker: 77, Question: "getcpu ", Data: []byte{9, 0, 0, 0}},
		{Asker: r.PID, Question: "getcpu ", Data: []byte{5, 0, 0, 0}},
		{Asker: 77, Question: "getppid ", Result: 4321},
	}
	g, cpu := replayOf(t, r, Plan{}), new(int32)
	for _, want := range []int32{3, 5, 5} {
		g.must("getcpu", cpu)
		assert.Equal(t, want, *cpu)
	}
	assert.EqualValues(t, 4321, g.call("getppid"), "another process's answer is better than the sandbox's")
	assert.EqualValues(t, unix.Getpgrp(), g.call("getpgrp"), "the kernel answers what was never asked")
}

func TestRandomBytesAreOwnThenAnotherThreadsThenSeeded(t *testing.T) {
	draw := func() (drawn []string) {
		r, question := recordingOf(), ptracer.RandomQuestion(4)
		r.Tasks = []*recording.Task{{ID: 5, Parent: r.PID, Thread: true}, {ID: 6, Parent: r.PID}}
		r.Answers = []*recording.Answer{
			{Asker: 6, Question: question, Result: 4, Data: []byte("kids")},
			{Asker: 5, Question: question, Result: 4, Data: []byte("pool")},
			{Asker: r.PID, Question: question, Result: 4, Data: []byte("mi")},
			{Asker: r.PID, Question: question, Result: 4, Data: []byte("ne")},
		}
		g := replayOf(t, r, Plan{})
		for range 3 {
			buffer := make([]byte, 4)
			require.EqualValues(t, 4, g.call("getrandom", buffer, 4, 0))
			drawn = append(drawn, string(buffer))
		}
		assert.Equal(t, failure(unix.EFAULT), g.call("getrandom", 8, 4, 0))
		return append(drawn, g.read(g.must("open", "/dev/urandom", unix.O_RDONLY)))
	}
	drawn := draw()
	assert.Equal(t, []string{"mine", "pool"}, drawn[:2])
	assert.NotContains(t, []string{"kids", "\x00\x00\x00\x00"}, drawn[2])
	assert.Equal(t, drawn, draw())
}

func TestTheNthChildGetsTheNthRecordedID(t *testing.T) {
	r := recordingOf()
	r.Tasks = []*recording.Task{{ID: 50, Parent: r.PID}, {ID: 51, Parent: r.PID, Thread: true}, {ID: 52, Parent: r.PID, Thread: true}}
	g := replayOf(t, r, Plan{})
	for _, want := range []int{51, 52, 0} {
		child := g.main.Sibling()
		g.main.Start("clone", unix.CLONE_THREAD)
		g.step()
		g.handle(ptracer.Stop{Cause: ptracer.Spawned, Task: g.main.Task, Child: child.Task})
		g.main.Force(int64(child.Task.ID))
		g.await(g.main)
		assert.Equal(t, want, g.threads[child.Task].recorded)
	}
	assert.Equal(t, map[int]int{r.PID: r.PID, 50: 50, 51: r.PID, 52: r.PID}, g.processOf)
}

func TestAProcessThatEndsTakesItsTimersAlong(t *testing.T) {
	g := replayOf(t, recordingOf(), Plan{})
	g.must("alarm", 5)
	g.main.Force(0)
	g.must("exit_group", 0)
	assert.True(t, g.exiting[g.main.Task.Process])
	g.handle(ptracer.Stop{Cause: ptracer.Ended, Task: g.main.Task})
	assert.Nil(t, g.agenda.first())
	assert.Empty(t, g.threads)
}

// withStdio gives the program its standard streams, and sends the engine's own stdout to a file.
func (g *rig) withStdio() (fds [3]int64, stdout string) {
	opened, err := g.openStdio()
	require.NoError(g.t, err)
	file, err := os.CreateTemp(g.t.TempDir(), "")
	require.NoError(g.t, err)
	g.stdio.outputs = [3]int{1: int(file.Fd()), 2: int(file.Fd())}
	for i, fd := range opened {
		fds[i] = int64(fd)
		g.t.Cleanup(func() { unix.Close(int(fd)) })
	}
	g.t.Cleanup(func() { file.Close() })
	return fds, file.Name()
}

func TestStandardInputComesWhenItDidAndOutputIsPassedOn(t *testing.T) {
	g := replayOf(t, recordingOf(
		streamOf(recording.Standard, "stdin", 0, received(30*ms, "yes\n"), received(40*ms, "")),
		streamOf(recording.Standard, "stdout", 0, sent(35*ms, "done\n")),
	), Plan{})
	fds, stdout := g.withStdio()
	assert.Equal(t, "yes\n", g.read(fds[0]))
	assert.Equal(t, 30*ms, g.now)
	assert.EqualValues(t, 5, g.write(fds[1], "undo\n"))
	assert.Empty(t, g.read(fds[0]))
	assert.Equal(t, "undo\n", contents(t, stdout))
	assert.Equal(t, `at 40ms, write(stdout): line 1 is "undo\n"; expected "done\n"`, g.result().Divergence)
}

func TestAnOutputFailsWhereItDid(t *testing.T) {
	g := replayOf(t, recordingOf(streamOf(recording.Standard, "stdout", 0, sent(1, "abc"), &recording.Event{Op: recording.Sent, Errno: int(unix.ENOSPC)})), Plan{})
	fds, _ := g.withStdio()
	assert.EqualValues(t, 3, g.write(fds[1], "abcdef"))
	assert.Equal(t, failure(unix.ENOSPC), g.write(fds[1], "def"))
	assert.Empty(t, g.result().Divergence)
}
