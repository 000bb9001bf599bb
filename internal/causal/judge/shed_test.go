package judge_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

// firstLinkWithout returns the first cause of a span that begins at 100 ms, and lasts as long as write's thread.
func firstLinkWithout(shed timeline.Detail, write func(*tt.Builder, *tt.Thread)) cause.Cause {
	b := tt.New()
	b.Shed = shed
	th := b.Thread(10, 10).Name(file, "/data/wal").Name(cgroup, "/shop").Endpoints(database, "127.0.0.1:40000", "127.0.0.2:5432").At(100 * ms)
	write(b, th)
	tl, during, a := b.Timeline(time.Second), tt.During(100*ms, th.Now), new(account.Account)
	a.Settle(tl, lane.Lane{}.Thread(tl.Process(10, during.From).Thread(10), during), during, true)
	if v := verdictOn(a, 1); len(v.Chain) > 0 {
		return v.Chain[0].Cause
	}
	return cause.Unknown
}

func TestUserTimeIsNamedOnlyWhereTicksRuleOutAStorm(t *testing.T) {
	// Each letter is a tick in user code or in a syscall.
	for _, c := range []struct {
		before, during string
		want           cause.Cause
	}{
		{"", "uu", cause.CPUUser},
		{"uuuuuusuuu", "uuu", cause.CPUUser},
		{"", "uuuuuuuuusuuuuuuuuuu", cause.CPUUser},
		{"usuusuusus", "uuuuuuuuuuuu", cause.CPUUser},
		{"usuusuusus", "uuu", cause.Unknown},
		{"", "uuuusuuuu", cause.Unknown},
		{"", "usuusuusuuusuusuuusuusuusuuusuus", cause.Unknown},
		{"", "sssusssuss", cause.CPUSyscall},
	} {
		got := firstLinkWithout(timeline.Syscalls, func(_ *tt.Builder, th *tt.Thread) {
			th.At(100*ms - 4*ms*time.Duration(len(c.before)))
			for _, tick := range c.before + c.during {
				th.Work(4*ms, tt.Work{System: map[rune]time.Duration{'s': 4 * ms}[tick], Tick: true, Untimed: true})
			}
		})
		assert.Equal(t, c.want, got, "%s after %s", c.during, c.before)
	}
}

func TestAStormThatIsNotCountedIsNotPutDownToANeighbour(t *testing.T) {
	// Each letter is 4 ms in user code, in a syscall or in the run queue.
	for turn, want := range map[string]cause.Cause{
		"uuussqqqq":     cause.Unknown,
		"uusssqqqq":     cause.CPUSyscall,
		"uuussqqqqqqqq": cause.CPUContention,
		"uuuuuqqqq":     cause.CPUUser,
	} {
		got := firstLinkWithout(timeline.Syscalls, func(_ *tt.Builder, th *tt.Thread) {
			for _, part := range strings.Repeat(turn, 6) {
				if part == 'q' {
					th.Wait(4*ms, tt.Wait{Flags: record.Preempted, Queued: 4 * ms})
				} else {
					th.Work(4*ms, tt.Work{System: map[rune]time.Duration{'s': 4 * ms}[part], Tick: true, Untimed: true})
				}
			}
		})
		assert.Equal(t, want, got, turn)
	}
}

func TestWhatIsShedLeavesNoWrongCause(t *testing.T) {
	read := tt.Wait{Syscall: "read", Flags: record.IOWait | record.Uninterruptible, Kind: record.File, Object: file}
	receive := tt.Wait{Syscall: "recvfrom", Kind: record.Socket, Object: database}
	waits := func(w tt.Wait) func(*tt.Builder, *tt.Thread) {
		return func(_ *tt.Builder, th *tt.Thread) { th.Wait(40*ms, w) }
	}
	napsBesideChild := func(childEnds time.Duration) func(*tt.Builder, *tt.Thread) {
		return func(b *tt.Builder, th *tt.Thread) {
			b.Unannounced(11, 11).Task(tt.Task{Parent: 10}).At(childEnds).Exit()
			for range 4 {
				th.Sleep(10*ms).Work(20*us, tt.Work{Untimed: true})
			}
		}
	}
	// The peer's send at 100 ms is held. If more is set, it is another send that ends the wait.
	heldAnswer := func(more bool) func(*tt.Builder, *tt.Thread) {
		return func(b *tt.Builder, th *tt.Thread) {
			const served = 9
			peer := b.Thread(20, 20).Endpoints(served, "127.0.0.2:5432", "127.0.0.1:40000")
			peer.At(100 * ms).Transfer(tt.Transfer{Socket: served, Bytes: 9, Send: true, Nagled: true})
			th.Wait(40*ms, receive)
			if more {
				peer.At(140*ms + 20*us).Transfer(tt.Transfer{Socket: served, Bytes: 9, Send: true})
			}
		}
	}
	for name, c := range map[string]struct {
		shed  timeline.Detail
		write func(*tt.Builder, *tt.Thread)
		want  cause.Cause
	}{
		"a read": {timeline.Locks | timeline.Memory | timeline.Block, waits(read), cause.DiskIO},
		"a read after reclaim": {timeline.Memory, func(_ *tt.Builder, th *tt.Thread) {
			th.Stall(record.Reclaiming, ms, ms, cgroup, "").Wait(40*ms, read)
		}, cause.Unknown},
		"a fault that is not for I/O": {timeline.Locks, waits(tt.Wait{Flags: record.Uninterruptible}), cause.Unknown},
		"a write that is not for I/O": {timeline.Locks, waits(tt.Wait{Syscall: "write", Flags: record.Uninterruptible, Kind: record.File, Object: file}), cause.Unknown},
		"io_uring between two calls": {timeline.Block, func(_ *tt.Builder, th *tt.Thread) {
			th.Transfer(tt.Transfer{Socket: database, Bytes: 9, Send: true}).Wait(40*ms, tt.Wait{Syscall: "io_uring_enter", Flags: record.EndedByTimer})
		}, cause.Unknown},
		"a slow peer":             {timeline.TCP, waits(receive), cause.NetPeer},
		"a held answer":           {timeline.TCP, heldAnswer(false), cause.NetNagle},
		"a stream after one held": {timeline.TCP, heldAnswer(true), cause.NetPeer},
		"a polled child":          {timeline.Syscalls, napsBesideChild(135 * ms), cause.ProcessChild},
		"naps that outlast one":   {timeline.Syscalls, napsBesideChild(115 * ms), cause.Sleep},
	} {
		assert.Equal(t, c.want, firstLinkWithout(c.shed, c.write), name)
	}
}
