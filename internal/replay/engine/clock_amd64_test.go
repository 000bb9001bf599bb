package engine

import (
	"os"
	"os/signal"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/ptracer/ptracertest"
	"github.com/underspan/underspan/internal/replay/recording"
)

func timespec(d time.Duration) *unix.Timespec { return new(unix.NsecToTimespec(int64(d))) }

func (g *rig) reading(id int) time.Duration {
	ts := new(unix.Timespec)
	g.must("clock_gettime", id, ts)
	return time.Duration(ts.Nano() - g.Clocks[id])
}

func TestEveryKindOfTimeoutEndsInVirtualTime(t *testing.T) {
	const wait = 7 * time.Second
	wall := time.Duration(noon.UnixNano())
	for _, c := range []struct {
		name string
		args []any
		want int64
	}{
		{"nanosleep", []any{timespec(wait)}, 0},
		{"clock_nanosleep", []any{unix.CLOCK_MONOTONIC, 0, timespec(wait)}, 0},
		{"clock_nanosleep", []any{unix.CLOCK_REALTIME, unix.TIMER_ABSTIME, timespec(wall + wait)}, 0},
		{"poll", []any{nil, 0, 7000}, 0},
		{"select", []any{0, nil, nil, nil, &unix.Timeval{Sec: 7}}, 0},
		{"futex", []any{new(int32), ptracer.FutexWait, 0, timespec(wait)}, failure(unix.ETIMEDOUT)},
		{"futex", []any{new(int32), ptracer.FutexWaitBitset, 0, timespec(uptime + wait)}, failure(unix.ETIMEDOUT)},
		{"futex", []any{new(int32), ptracer.FutexWaitBitset | ptracer.FutexRealtime, 0, timespec(wall + wait)}, failure(unix.ETIMEDOUT)},
		{"rt_sigtimedwait", []any{new(uint64), nil, timespec(wait), 8}, failure(unix.EAGAIN)},
	} {
		g := replayOf(t, recordingOf(), Plan{})
		g.main.Start(c.name, c.args...)
		args := g.main.Args()
		assert.Equal(t, c.want, g.await(g.main), c.name)
		assert.Equal(t, wait, g.now, c.name)
		assert.Equal(t, args, g.main.Args(), "%s must keep its registers", c.name)
	}
}

func TestASelectThatTimesOutClearsItsSetsAndItsTimeout(t *testing.T) {
	set, timeout := &unix.FdSet{Bits: [16]int64{0: 1 << 9, 1: 1, 2: 1}}, &unix.Timeval{Sec: 1}
	replayOf(t, recordingOf(), Plan{}).must("select", 65, set, nil, nil, timeout)
	assert.Equal(t, [16]int64{2: 1}, set.Bits)
	assert.Zero(t, *timeout)
}

func TestTheClockWaitsForEveryThreadAndWakesTheEarliest(t *testing.T) {
	g := replayOf(t, recordingOf(), Plan{})
	worker := g.addThread(0)
	worker.Computing = true
	g.main.Start("nanosleep", timespec(50*ms))
	for range 10 {
		g.step()
		g.idle()
	}
	assert.Zero(t, g.now, "a thread still computes")
	worker.Computing = false
	worker.Start("nanosleep", timespec(20*ms))
	g.await(worker)
	assert.Equal(t, 20*ms, g.now)
	assert.False(t, g.main.Done())
	g.await(g.main)
	assert.Equal(t, 50*ms, g.now)
}

func TestAnInterruptedSleepSaysHowLongWasLeft(t *testing.T) {
	g, left := replayOf(t, recordingOf(), Plan{}), new(unix.Timespec)
	g.at(3*time.Second, g.main.Task.Interrupt) // as a signal would
	assert.EqualValues(t, ptracer.RestartUnlessHandled, g.call("nanosleep", timespec(10*time.Second), left))
	assert.Equal(t, timespec(7*time.Second), left)
	args := g.main.Args()
	assert.Zero(t, g.call("nanosleep", args[0], args[1]), "the kernel restarts it")
	assert.Equal(t, 10*time.Second, g.now)
}

func TestNoTwoReadingsOfTheClockAreAlike(t *testing.T) {
	g := replayOf(t, recordingOf(), Plan{})
	g.sleep(time.Second)
	assert.Equal(t, time.Second+1, g.reading(unix.CLOCK_REALTIME))
	assert.Equal(t, time.Second+2, g.reading(unix.CLOCK_MONOTONIC))
	assert.Equal(t, noon.Unix()+1, g.call("time", nil))
}

// stepOf returns the step that the capture would write for a call.
func stepOf(t *testing.T, at time.Duration, name string, args ...any) *recording.Step {
	th := ptracertest.New(t)
	th.Start(name, args...)
	th.Next()
	c := &th.Task.Call
	target, _ := c.Target()
	step := &recording.Step{Actor: os.Getpid(), Time: at, Clock: c.Kind == ptracer.Clock}
	step.Key, step.Deterministic = c.Step(target, false)
	return step
}

func TestCallsAreHeldUntilTheirRecordedTimesUntilAFaultTriggers(t *testing.T) {
	r, path := recordingOf(), t.TempDir()
	r.Steps = []*recording.Step{
		stepOf(t, 11*ms, "clock_gettime", unix.CLOCK_REALTIME), stepOf(t, 40*ms, "open", path), stepOf(t, 77*ms, "clock_gettime", unix.CLOCK_REALTIME),
	}
	for last, plan := range map[time.Duration]Plan{77 * ms: {}, 45*ms + 1: withFaults(t, "delay syscall=open,by=5ms")} {
		g := replayOf(t, r, plan)
		assert.Equal(t, 11*ms, g.reading(unix.CLOCK_REALTIME))
		g.must("open", path, unix.O_RDONLY)
		assert.Equal(t, last, g.reading(unix.CLOCK_REALTIME))
	}
}

func TestSpinningMovesTheClock(t *testing.T) {
	g := replayOf(t, recordingOf(), Plan{})
	spin := func(times int) {
		for range times {
			g.must("sched_yield")
		}
	}
	spin(freeSpins - 1)
	assert.Zero(t, g.now)
	spin(10)
	assert.Equal(t, 20*time.Microsecond, g.now)
	g.sleep(ms)
	spin(freeSpins - 1)
	assert.Equal(t, ms+20*time.Microsecond, g.now, "a real wait starts the count again")
}

func TestALongBurstOfCPUMovesTheClock(t *testing.T) {
	g := replayOf(t, recordingOf(), Plan{})
	compute := func(d time.Duration) {
		g.main.Used, g.charged = g.main.Used+d, time.Time{}
		g.chargeCPU()
	}
	compute(time.Hour) // what it used before the burst
	compute(freeBurst)
	assert.Zero(t, g.now)
	compute(10 * ms)
	assert.Equal(t, 10*ms, g.now)
	fired := false
	g.at(15*ms, func() { fired = true })
	compute(10 * ms)
	assert.True(t, fired)
	assert.Equal(t, 15*ms, g.now)
	compute(39 * time.Second)
	assert.Empty(t, g.divergence)
	compute(time.Second)
	assert.Contains(t, g.divergence, "has computed for 40s without waiting, and the whole recording took 1s")
}

func TestAChangedRunMayGoOnPastTheRecordingsEnd(t *testing.T) {
	g := replayOf(t, recordingOf(), Plan{Command: []string{"slower"}})
	assert.Zero(t, g.sleep(time.Hour))
	g.wakes = maxIdleWakes + 1
	assert.EqualValues(t, unanswered, g.sleep(time.Second))
}

// catch handles a signal that the engine will send to the program, which is this process. caught waits for it.
func catch(t *testing.T, number unix.Signal) (caught func()) {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, number)
	t.Cleanup(func() { signal.Stop(signals) })
	return func() {
		select {
		case <-signals:
		case <-time.After(10 * time.Second):
			require.FailNow(t, "no signal came", number)
		}
	}
}

func TestAnAlarmCountsDownAndFires(t *testing.T) {
	g, caught := replayOf(t, recordingOf(), Plan{}), catch(t, unix.SIGALRM)
	assert.Zero(t, g.call("alarm", 10))
	g.sleep(2500 * ms)
	assert.EqualValues(t, 8, g.call("alarm", 3), "what is left is rounded up")
	g.sleep(time.Second)
	old := new(unix.Itimerval)
	g.must("setitimer", unix.ITIMER_REAL, &unix.Itimerval{Value: unix.Timeval{Usec: 5000}}, old)
	assert.Equal(t, unix.Itimerval{Value: unix.Timeval{Sec: 2}}, *old)
	g.sleep(4 * ms)
	assert.Empty(t, g.infos)
	g.sleep(2 * ms)
	caught()
	g.must("getitimer", unix.ITIMER_REAL, old)
	assert.Zero(t, *old)
}

func TestATimerfdCountsItsExpiries(t *testing.T) {
	g := replayOf(t, recordingOf(), Plan{})
	fd, count := g.must("timerfd_create", unix.CLOCK_MONOTONIC, 0), new(uint64)
	g.must("timerfd_settime", fd, unix.TIMER_ABSTIME, &unix.ItimerSpec{Value: *timespec(uptime + 25*ms), Interval: *timespec(10 * ms)}, nil)
	g.must("read", fd, count, 8)
	assert.Equal(t, 25*ms, g.now)
	g.sleep(33 * ms)
	g.must("read", fd, count, 8)
	assert.EqualValues(t, 3, *count)
	setting := new(unix.ItimerSpec)
	g.must("timerfd_gettime", fd, setting)
	assert.Equal(t, unix.ItimerSpec{Value: *timespec(7 * ms), Interval: *timespec(10 * ms)}, *setting)
	assert.Equal(t, failure(unix.EINVAL), g.call("timerfd_settime", fd, 0, &unix.ItimerSpec{Value: unix.Timespec{Nsec: 1e9}}, nil))
	g.sleep(10 * ms)
	g.must("timerfd_settime", fd, 0, &unix.ItimerSpec{Value: *timespec(time.Second)}, nil)
	assert.Zero(t, g.poll(fd, unix.POLLIN, 0), "a new setting forgets unread expiries")
	g.must("close", fd)
	assert.Nil(t, g.agenda.first())
}

func TestAPOSIXTimerSendsItsOwnSignalAndValue(t *testing.T) {
	g, caught, id := replayOf(t, recordingOf(), Plan{}), catch(t, unix.SIGUSR2), new(int32)
	g.must("timer_create", unix.CLOCK_MONOTONIC, &[16]int32{0: 42, 2: int32(unix.SIGUSR2)}, id)
	g.must("timer_settime", *id, 0, &unix.ItimerSpec{Value: *timespec(ms)}, nil)
	g.sleep(2 * ms)
	caught()
	info := g.infos[signalKey{g.main.Task.Process, unix.SIGUSR2}]
	assert.Equal(t, []int{-2, 42}, []int{info.Code(), int(ptracer.Int32(info[24:]))}, "SI_TIMER, and the value")
	g.must("timer_delete", *id)
	assert.Empty(t, g.timers)
}

func TestAnOutsidersSignalWaitsForTheAnswersThatCameBeforeIt(t *testing.T) {
	r := recordingOf(accepted(0, received(ms, "ask"), sent(2*ms, "answer")))
	g, caught := replayOf(t, r, Plan{}), catch(t, unix.SIGUSR1)
	g.scheduleSignal(&recording.Signal{Time: 5 * ms, Process: r.PID, Number: int(unix.SIGUSR1)})
	fd := g.must("accept", g.serve(front), nil, nil)
	g.read(fd)
	g.sleep(30 * ms)
	assert.Empty(t, g.infos)
	g.write(fd, "answer")
	g.sleep(10 * ms)
	caught()
}
