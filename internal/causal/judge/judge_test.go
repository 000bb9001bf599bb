package judge_test

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/baseline"
	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/judge"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const (
	us = time.Microsecond
	ms = time.Millisecond

	file, cgroup, database, resolver record.Object = 1, 2, 3, 4
)

var other = tt.Party{PID: 20, TID: 21, Name: "other"}

// The seed is fixed unless -rapid.seed gives another.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// settle accounts for all that write gives a thread, less margin at each end.
func settle(margin time.Duration, write func(*tt.Thread)) *account.Account {
	b := tt.New()
	th := b.Thread(10, 10).Name(file, "/data/wal").Name(cgroup, "/shop").
		Endpoints(database, "10.0.0.1:40000", "10.0.0.2:5432").Endpoints(resolver, "10.0.0.1:40001", "10.0.0.3:53")
	write(th)
	tl, during, a := b.Timeline(th.Now), tt.During(margin, max(margin, th.Now-margin)), new(account.Account)
	a.Settle(tl, lane.Lane{}.Thread(tl.Process(10, during.From).Thread(10), during), during, true)
	return a
}

func verdictOn(a *account.Account, joined float64) *judge.Verdict {
	return judgeOf(walk(a, joined), nil)
}

func walk(a *account.Account, joined float64) *follow.Path {
	p := new(follow.Path)
	p.Walk(follow.Span{Actor: lane.Actor{Thread: a.Timeline.Thread(10, 10, tt.Origin)}, Joined: joined}, a, nil)
	return p
}

func judgeOf(p *follow.Path, usual *baseline.Breakdown) *judge.Verdict {
	span := judge.Breakdown(p)
	v := judge.Judge(p, &span, usual)
	return &v
}

func graphOf(a *account.Account, least time.Duration, nodes int) []judge.Node {
	p := walk(a, 0.99)
	return judge.Graph(p, judgeOf(p, nil), judge.Limits{MinTime: least, MaxNodes: nodes, Shown: never})
}

func TestVerdictOnAWait(t *testing.T) {
	for _, c := range []struct {
		wait                  tt.Wait
		cause, state, summary string
	}{
		{tt.Wait{Flags: record.Preempted, Rival: other}, "cpu.contention", "runqueue", "waited for a CPU, taken by other (pid 20)"},
		{tt.Wait{Flags: record.Throttled, Kind: record.Cgroup, Object: cgroup}, "cpu.throttled", "throttled", "CPU quota of cgroup /shop"},
		{tt.Wait{Syscall: "read", Flags: record.IOWait, Kind: record.File, Object: file}, "disk.io", "disk", "disk in read, on /data/wal"},
		{tt.Wait{Syscall: "openat", Flags: record.IOWait}, "disk.io", "disk", "disk in openat, on /dev/vda"},
		{tt.Wait{Syscall: "fsync", Kind: record.File, Object: file}, "disk.sync", "disk", "fsync to reach the disk, on /data/wal"},
		{tt.Wait{Syscall: "write", Flags: record.SyncFile | record.IOWait, Kind: record.File, Object: file}, "disk.sync", "disk", "write to reach the disk"},
		{tt.Wait{Flags: record.IOWait}, "memory.fault", "memory", "page faults, reading from /dev/vda"},
		{tt.Wait{Syscall: "futex", Kind: record.Futex, Waker: other}, "lock.futex", "lock", "released by other (pid 20)"},
		{tt.Wait{Syscall: "flock", Kind: record.File, Object: file, Waker: other}, "lock.file", "lock", "on /data/wal, held by other (pid 20)"},
		{tt.Wait{Syscall: "mmap", Flags: record.Uninterruptible}, "lock.kernel", "lock", "in the kernel, in mmap"},
		{tt.Wait{Syscall: "recvfrom", Kind: record.Socket, Object: database}, "net.peer", "network", "an answer from 10.0.0.2:5432"},
		{tt.Wait{Syscall: "connect", Kind: record.Socket, Object: database}, "net.connect", "network", "connect to 10.0.0.2:5432"},
		{tt.Wait{Syscall: "sendto", Kind: record.Socket, Object: database}, "net.backpressure", "network", "room to send to 10.0.0.2:5432"},
		{tt.Wait{Syscall: "poll", Kind: record.Socket, Object: resolver}, "net.dns", "network", "DNS answer from 10.0.0.3:53"},
		{tt.Wait{Syscall: "write", Kind: record.Pipe, Waker: other}, "pipe.backpressure", "pipe", "pipe in write, for other (pid 20)"},
		{tt.Wait{Syscall: "wait4", Waker: other}, "process.child", "child", "its child other (pid 20)"},
		{tt.Wait{Flags: record.Stopped}, "process.stopped", "throttled", "was stopped"},
		{tt.Wait{Syscall: "clock_nanosleep"}, "sleep", "sleep", "slept"},
		{tt.Wait{Syscall: "select", Kind: record.Nothing}, "sleep", "sleep", "slept"},
		{tt.Wait{Syscall: "futex", Kind: record.Futex, Flags: record.EndedByTimer}, "sleep", "sleep", "its own timeout"},
		{tt.Wait{Syscall: "write", Flags: record.KernelLock, Kind: record.File, Object: file, Waker: other}, "lock.kernel", "lock", "in write on /data/wal, released by other (pid 20)"},
		{tt.Wait{Syscall: "fsync", Flags: record.KernelLock, Kind: record.File, Object: file}, "disk.sync", "disk", "fsync"},
		{tt.Wait{Syscall: "read", Flags: record.Reclaim | record.IOWait, Kind: record.File, Object: file}, "memory.reclaim", "memory", "short of memory"},
		{tt.Wait{Syscall: "futex", Kind: record.Futex, Waker: tt.Party{PID: 10, TID: 12, Name: "VM Thread"}}, "runtime.gc", "runtime", "garbage collector"},
		{tt.Wait{Syscall: "epoll_wait", Kind: record.OtherObject, Waker: other}, "lock.futex", "lock", "released by other (pid 20)"},
		{tt.Wait{Flags: record.Throttled, Kind: record.Cgroup, Object: cgroup, Waker: other}, "cpu.throttled", "throttled", "/shop, spent by other (pid 20)"},
		{tt.Wait{Syscall: "ioctl"}, "unknown", "unattributed", "not attributed"},
	} {
		t.Run(c.cause+" "+c.wait.Syscall, func(t *testing.T) {
			a := settle(0, func(th *tt.Thread) { th.Run(ms).Wait(38*ms, c.wait).Block(ms, "vda", 4096).Run(ms) })
			v := verdictOn(a, 0.99)
			assert.Equal(t, []any{c.cause, c.state, 38 * ms, 38 * ms}, []any{v.Root().Cause.String(), v.Root().Cause.State().String(), v.Impact, a.States[v.Root().Cause.State()]})
			assert.Regexp(t, "^38 of 40 ms: ", v.Summary)
			assert.Contains(t, v.Summary, c.summary)
		})
	}
}

func TestVerdictOnSeveralSlices(t *testing.T) {
	futex := tt.Wait{Syscall: "futex", Kind: record.Futex, Object: 64}
	timedOut := futex
	futex.Waker = tt.Party{PID: 10, TID: 11, Name: "holder"}
	timedOut.Flags = record.EndedByTimer
	for name, c := range map[string]struct {
		write func(*tt.Thread)
		want  cause.Cause
	}{
		"computing":   {func(th *tt.Thread) { th.Run(30 * ms).Sleep(5 * ms) }, cause.CPUUser},
		"page faults": {func(th *tt.Thread) { th.Work(30*ms, tt.Work{Faulting: 25 * ms, Tick: true}) }, cause.MemoryFault},
		"a storm that is mostly user time": {func(th *tt.Thread) {
			th.Work(30*ms, tt.Work{System: 9 * ms, Calls: []tt.Call{{Syscall: "stat", Count: 9000, OnCPU: 9 * ms}}})
		}, cause.CPUSyscall},
		"an fsync on the CPU": {func(th *tt.Thread) {
			th.Work(30*ms, tt.Work{System: 28 * ms, Calls: []tt.Call{{Syscall: "fsync", Count: 1, OnCPU: 28 * ms}}})
		}, cause.DiskSync},
		"a tie with a neighbour": {func(th *tt.Thread) { th.Run(20*ms).Wait(19*ms, tt.Wait{Flags: record.Preempted, Rival: other}) }, cause.CPUContention},
		"a lock that is retried": {func(th *tt.Thread) {
			th.Wait(5*ms, timedOut).Run(10*us).Wait(5*ms, timedOut).Run(10*us).Wait(ms, futex)
		}, cause.LockFutex},
		"small waits add up": {func(th *tt.Thread) {
			for th.Sleep(10 * ms); th.Now < 40*ms; {
				th.Run(10*us).Wait(300*us, tt.Wait{Syscall: "fsync"})
			}
		}, cause.DiskSync},
		"a CPU that is stolen": {func(th *tt.Thread) { th.Run(30*ms).Stall(record.Stolen, 30*ms, 22*ms, 0, "") }, cause.CPUSteal},
		"an idle CPU that is stolen": {func(th *tt.Thread) {
			th.Wait(30*ms, tt.Wait{Syscall: "nanosleep", Queued: 25 * ms}).Stall(record.Stolen, 25*ms, 24*ms, 0, "")
		}, cause.CPUSteal},
		"reclaim on the CPU": {func(th *tt.Thread) {
			th.Work(30*ms, tt.Work{System: 28 * ms}).Stall(record.Reclaiming, 30*ms, 20*ms, cgroup, "")
		}, cause.MemoryReclaim},
		"a collector that waits for its workers": {func(th *tt.Thread) {
			th.Work(4*ms, tt.Work{Tick: true, InGC: true}).Wait(20*ms, futex).Run(ms).Work(3*ms, tt.Work{Tick: true, InGC: true})
		}, cause.RuntimeGC},
		"mostly a hole": {func(th *tt.Thread) { th.Sleep(10 * ms).At(30 * ms).Run(ms) }, cause.Unknown},
	} {
		assert.Equal(t, c.want.String(), verdictOn(settle(0, c.write), 0.99).Root().Cause.String(), name)
	}
}

func TestADoubtfulJoinGivesNoCause(t *testing.T) {
	v := verdictOn(settle(0, func(th *tt.Thread) { th.Wait(30*ms, tt.Wait{Syscall: "wait4", Waker: other}) }), 0.4)
	assert.Equal(t, cause.Unknown, v.Root().Cause)
	assert.Zero(t, v.Chain)
}

func never(cause.Cause, timeline.Interval) bool { return false }

func TestLikeWaitsMakeOneNode(t *testing.T) {
	fsync := tt.Wait{Syscall: "fsync"}
	a := settle(0, func(th *tt.Thread) {
		th.Sleep(2*ms).Run(2*ms).Wait(3*ms, fsync).Run(ms).Wait(3*ms, fsync).Run(5*ms).Sleep(9*ms).Wait(500*us, tt.Wait{Syscall: "flock"})
	})
	require.Len(t, graphOf(a, 0, 8), 3)
	require.Len(t, graphOf(a, 0, 2), 2)
	list := graphOf(a, ms, 8)
	require.Len(t, list, 2)
	assert.Equal(t, []any{"disk.sync fsync", tt.During(4*ms, 11*ms), 2, 6 * ms}, []any{list[1].Name(), list[1].Interval, list[1].Count, list[1].Time})
	assert.Equal(t, []any{"sleep", tt.During(0, 25*ms), 2, 11 * ms}, []any{list[0].Name(), list[0].Interval, list[0].Count, list[0].Time})
}

func TestAnyThreadIsAccountedFor(t *testing.T) {
	span := rapid.Map(rapid.Int64Range(0, int64(3*time.Second)), func(n int64) time.Duration { return time.Duration(n) })
	call := rapid.SampledFrom([]string{"", "read", "write", "fsync", "flock", "futex", "poll", "nanosleep", "wait4", "connect", "openat", "mmap", "ioctl"})
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "é", "語", "\xff", "a\xffa\xff", "/"}), 1, 3), func(parts []string) string {
		return strings.Repeat(strings.Join(parts, ""), 40)
	})
	rapid.Check(t, func(t *rapid.T) {
		margin := span.Draw(t, "margin")
		party := func(label string) tt.Party {
			return rapid.SampledFrom([]tt.Party{{}, {PID: 1<<32 - 1, TID: 1, Name: text.Draw(t, "comm")}}).Draw(t, label)
		}
		a := settle(margin, func(th *tt.Thread) {
			th.Name(file, text.Draw(t, "path"))
			for range rapid.IntRange(0, 12).Draw(t, "slices") {
				switch d := span.Draw(t, "duration"); rapid.IntRange(0, 4).Draw(t, "kind") {
				case 0:
					th.At(max(0, th.Now+d-time.Second)) // a hole, or an overlap
				case 1, 2:
					th.Work(d, tt.Work{
						System: span.Draw(t, "system"), Faulting: span.Draw(t, "faulting"), Untimed: rapid.Bool().Draw(t, "untimed"),
						Calls: []tt.Call{{Syscall: call.Draw(t, "call"), Count: rapid.Uint16().Draw(t, "count"), OnCPU: span.Draw(t, "on CPU")}},
					})
				default:
					th.Wait(d, tt.Wait{
						Syscall: call.Draw(t, "call"), Flags: record.WaitFlag(rapid.Uint16().Draw(t, "flags")) &^ (record.HasWaker | record.HasRival),
						Kind: record.ObjectKind(rapid.IntRange(0, 8).Draw(t, "object")), Object: file,
						Queued: span.Draw(t, "queued"), Waker: party("waker"), Rival: party("rival"),
					})
				}
			}
		})
		var sum time.Duration
		for state, d := range a.States {
			require.GreaterOrEqual(t, d, time.Duration(0), cause.State(state))
			sum += d
		}
		require.Equal(t, a.Duration, sum)

		v := verdictOn(a, 0.99)
		require.True(t, 0 <= v.Impact && v.Impact <= a.Duration, v.Impact)
		require.True(t, 0 <= v.Confidence && v.Confidence <= 1, v.Confidence)
		require.Equal(t, v.Confidence < judge.MinConfidence, v.Root().Cause == cause.Unknown)
		for _, value := range []string{v.Summary, judge.Shorten(v.Root().Resource)} {
			require.True(t, len(value) < 256 && utf8.ValidString(value), "%d bytes: %q", len(value), value)
		}
		for _, e := range graphOf(a, 0, 8) {
			require.Equal(t, e.Interval, e.Clip(tt.During(margin, margin+a.Duration)))
			require.LessOrEqual(t, e.Time, e.Duration())
		}
	})
}
