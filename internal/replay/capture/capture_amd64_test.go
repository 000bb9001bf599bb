package capture

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/ptracer/ptracertest"
	"github.com/underspan/underspan/internal/replay/recording"
)

const ms = time.Millisecond

// rig is a capturer with a simulated program, which the test plays.
type rig struct {
	*capturer
	t        *testing.T
	main     *ptracertest.Thread
	records  []recording.Record
	warnings []string
	finished bool
}

func (g *rig) Write(record recording.Record) error {
	g.records = append(g.records, record)
	return nil
}

// capture runs a test on a fake clock, which only time.Sleep moves.
func capture(t *testing.T, o Options, program func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		g := &rig{t: t, main: ptracertest.New(t)}
		if o.MaxFile == 0 {
			o.MaxFile = 1 << 30
		}
		o.Warn = func(text string) { g.warnings = append(g.warnings, text) }
		g.capturer = newCapturer(o)
		g.tracer = &ptracer.Tracer{Tasks: map[int]*ptracer.Task{g.main.Task.ID: g.main.Task}}
		g.began, g.clocks, g.spool = time.Now(), make([]int64, recording.Clocks), newSpool(g)
		g.signals.started(g.main.Task.ID, true)
		g.openStdio()
		defer g.written()
		program(t, g)
	})
}

// written ends the capture, and returns its records but for those of the three standard streams.
func (g *rig) written() []recording.Record {
	if !g.finished {
		g.finished = true
		g.sockets.late.finish(g.Linger)
		require.NoError(g.t, g.finish())
	}
	return g.records[len(recording.StandardNames):]
}

func all[T recording.Record](g *rig) (found []T) {
	for _, record := range g.written() {
		if typed, ok := record.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// events describes each event as its time, its operation, its data and its flags.
func (g *rig) events() (lines []string) {
	for _, e := range all[*recording.Event](g) {
		line := fmt.Sprintf("%v %s %q", e.Time, []string{"received", "sent", "connected", "shutdown", "closed"}[e.Op], e.Data)
		if e.Errno != 0 {
			line += " " + unix.ErrnoName(unix.Errno(e.Errno))
		}
		if e.Unread {
			line += " unread"
		}
		if e.Full {
			line += " full"
		}
		lines = append(lines, line)
	}
	return lines
}

// advance is capturer.run for one thread, until that blocks or its call returns.
func (g *rig) advance(th *ptracertest.Thread) {
	for stop := th.Next(); stop.Cause != ptracer.None; stop = th.Next() {
		g.handle(stop)
	}
}

func (g *rig) start(name string, args ...any) {
	g.main.Start(name, args...)
	g.advance(g.main)
}

func (g *rig) result() int64 {
	g.t.Helper()
	g.advance(g.main)
	require.True(g.t, g.main.Done(), "%s blocks", g.main.Task.Call.Name)
	return g.main.Result()
}

func (g *rig) call(name string, args ...any) int64 {
	g.t.Helper()
	g.start(name, args...)
	return g.result()
}

func (g *rig) must(name string, args ...any) int64 {
	g.t.Helper()
	result := g.call(name, args...)
	require.GreaterOrEqual(g.t, result, int64(0), name)
	return result
}

// forced makes a call whose result the test chooses.
func (g *rig) forced(result int64, name string, args ...any) {
	g.main.Force(result)
	g.call(name, args...)
}

func (g *rig) write(fd int64, data string) int64 { return g.call("write", fd, data, len(data)) }

func (g *rig) read(fd int64, n int) string {
	g.t.Helper()
	buffer := make([]byte, n)
	return string(buffer[:g.must("read", fd, buffer, n)])
}

// withStdio gives the program a pipe for its input, and one for both of its outputs.
func (g *rig) withStdio() (stdin, stdout int64, keyboard, screen *os.File) {
	in, keyboard, err := os.Pipe()
	require.NoError(g.t, err)
	screen, out, err := os.Pipe()
	require.NoError(g.t, err)
	g.t.Cleanup(func() { _ = errors.Join(in.Close(), out.Close(), keyboard.Close(), screen.Close()) })
	link := g.main.Task.Link
	g.stdio.links = [3]string{link(int(in.Fd())), link(int(out.Fd())), link(int(out.Fd()))}
	g.stdio.names = [3]string{"stdin", "stdout", "stdout"}
	return int64(in.Fd()), int64(out.Fd()), keyboard, screen
}

func TestAClockIsAnsweredWithTheTimeOfItsStep(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		g.clocks[unix.CLOCK_REALTIME] = 5e9
		time.Sleep(7 * ms)
		reading := new(unix.Timespec)
		g.must("clock_gettime", unix.CLOCK_REALTIME, reading)
		assert.Equal(t, unix.Timespec{Sec: 5, Nsec: 7e6}, *reading)
		g.must("clock_gettime", unix.CLOCK_THREAD_CPUTIME_ID, reading)
		steps, answers := all[*recording.Step](g), all[*recording.Answer](g)
		require.Len(t, steps, 1, "a clock of CPU time has no step")
		assert.Equal(t, &recording.Step{Actor: os.Getpid(), Key: steps[0].Key, Time: 7 * ms, Clock: true}, steps[0])
		require.Len(t, answers, 1)
		assert.Equal(t, "clock_gettime 3 ", answers[0].Question)
		assert.Len(t, answers[0].Data, 16)
	})
}

func TestAnswersHoldWhatTheKernelSaid(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		name, random := make([]byte, 390), make([]byte, recording.MaxData+3)
		g.must("uname", name)
		g.forced(int64(len(random)), "getrandom", random, len(random), 0)
		drawn := g.read(g.must("open", "/dev/urandom", unix.O_RDONLY), 8)
		g.forced(0, "prlimit64", 0, unix.RLIMIT_NOFILE, new(unix.Rlimit), nil) // sets a limit, and asks nothing
		g.forced(0, "kill", os.Getpid(), 0)
		g.forced(ptracer.Failure(unix.ESRCH), "kill", 1<<30, 0)
		pid, long := os.Getpid(), ptracer.RandomQuestion(len(random))
		assert.True(t, assert.ObjectsAreEqual([]*recording.Answer{
			{Asker: pid, Question: "uname ", Data: name},
			{Asker: pid, Question: long, Result: int64(len(random)), Data: random[:recording.MaxData]},
			{Asker: pid, Question: long, Result: int64(len(random)), Data: random[recording.MaxData:]},
			{Asker: pid, Question: "random 8", Result: 8, Data: []byte(drawn)},
			{Asker: pid, Question: "kill 1073741824 0 ", Result: ptracer.Failure(unix.ESRCH)},
		}, all[*recording.Answer](g)))
	})
}

func TestWhatCannotBeReplayedIsNamedOnce(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		for range 2 {
			assert.Equal(t, ptracer.Failure(unix.ENOSYS), g.call("io_uring_setup"))
			assert.Equal(t, ptracer.Failure(unix.ENOSYS), g.call("splice"))
			g.forced(0, "mq_open")
			g.forced(9, "open", "/dev/no-such-disk", unix.O_RDONLY)
		}
		assert.Equal(t, []string{
			"the program asked for io_uring, which cannot be replayed; it was told that the kernel has none",
			"the program used a POSIX message queue, which cannot be replayed (mq_open)",
			"the program opened the device /dev/no-such-disk, which cannot be replayed",
		}, g.warnings)
		assert.Len(t, all[*recording.Note](g), 3)
	})
}

func TestStandardStreamsAreKnownByTheirLinks(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		stdin, stdout, keyboard, _ := g.withStdio()
		g.start("read", stdin, make([]byte, 9), 9)
		time.Sleep(5 * ms)
		_, _ = keyboard.WriteString("yes")
		g.result()
		moved := g.must("dup", stdout)
		g.write(moved, "done")
		g.must("close", moved)
		assert.Equal(t, ptracer.Failure(unix.ENOTTY), g.call("ioctl", stdout, unix.TCGETS, new(unix.Termios)))
		assert.Equal(t, []string{`5ms received "yes"`, `5ms sent "done"`}, g.events())
		assert.Equal(t, []int{1, 2}, []int{all[*recording.Event](g)[0].Stream, all[*recording.Event](g)[1].Stream})
		assert.Equal(t, "ioctl 21505 stdout", all[*recording.Answer](g)[0].Question)
	})
}

func TestWritesToAnOutputRunOneAtATime(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		_, stdout, _, screen := g.withStdio()
		other := g.main.Sibling()
		g.main.Start("write", stdout, "first ", 6)
		g.handle(g.main.Next())
		other.Start("write", stdout, "second", 6)
		g.advance(other)
		assert.False(t, other.Done())
		g.result()
		g.advance(other)
		shown := make([]byte, 20)
		n, _ := screen.Read(shown)
		assert.Equal(t, "first second", string(shown[:n]))
		assert.Equal(t, []string{`0s sent "first "`, `0s sent "second"`}, g.events())
	})
}

func TestOnlyOutsidersSignalsAreRecorded(t *testing.T) {
	const outsider, child, byTimer = 70, 71, -2
	capture(t, Options{}, func(t *testing.T, g *rig) {
		g.handle(ptracer.Stop{Cause: ptracer.Spawned, Task: g.main.Task, Child: &ptracer.Task{ID: child, Process: &ptracer.Process{ID: child}}})
		for _, s := range []struct {
			number       unix.Signal
			code, sender int32
		}{
			{unix.SIGTERM, sentByUser, outsider}, {unix.SIGUSR1, sentByUser, child}, {unix.SIGINT, sentByKernel, 0},
			{unix.SIGSEGV, sentByKernel, 0}, {unix.SIGALRM, byTimer, outsider}, {unix.SIGTSTP, sentByUser, outsider},
		} {
			g.forced(int64(s.number), "rt_sigtimedwait", nil, &[32]int32{0: int32(s.number), 2: s.code, 4: s.sender})
		}
		g.handle(ptracer.Stop{Cause: ptracer.Ended, Task: &ptracer.Task{ID: child, Process: &ptracer.Process{ID: child}}, Status: unix.WaitStatus(unix.SIGKILL)})
		g.forced(0, "kill", os.Getpid(), unix.SIGKILL)
		g.handle(ptracer.Stop{Cause: ptracer.Ended, Task: g.main.Task, Status: unix.WaitStatus(unix.SIGKILL)})
		var got []string
		for _, s := range all[*recording.Signal](g) {
			got = append(got, fmt.Sprint(unix.SignalName(unix.Signal(s.Number)), " ", s.Process == child))
		}
		assert.Equal(t, "SIGTERM false, SIGINT false, SIGKILL true", strings.Join(got, ", "))
		assert.Equal(t, []*recording.Task{{ID: child, Parent: os.Getpid()}}, all[*recording.Task](g))
	})
}
