package account_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const ms = time.Millisecond

type states = [cause.States]time.Duration

func settle(a *account.Account, from, to time.Duration, write func(*tt.Thread)) {
	b := tt.New()
	write(b.Thread(10, 10))
	tl, during := b.Timeline(time.Second), tt.During(from, to)
	a.Settle(tl, lane.Lane{}.Thread(tl.Process(10, during.From).Thread(10), during), during, true)
}

func TestStates(t *testing.T) {
	var a account.Account // shared, so that what one span leaves behind would show
	for name, c := range map[string]struct {
		write func(*tt.Thread)
		want  states
	}{
		"no records":  {func(*tt.Thread) {}, states{cause.Unattributed: 10 * ms}},
		"a hole":      {func(th *tt.Thread) { th.Run(12 * ms).At(17 * ms).Run(9 * ms) }, states{cause.User: 5 * ms, cause.Unattributed: 5 * ms}},
		"overlapping": {func(th *tt.Thread) { th.Run(16 * ms).At(12 * ms).Sleep(20 * ms) }, states{cause.User: 6 * ms, cause.Asleep: 4 * ms}},
		"runs of one major fault each, which no tick found": {
			func(th *tt.Thread) {
				for range 1000 {
					th.Work(ms/50, tt.Work{Major: 1})
				}
			},
			states{cause.System: 10 * ms},
		},
		"a long run with a major fault": {
			func(th *tt.Thread) { th.Work(20*ms, tt.Work{Major: 100}) },
			states{cause.User: 8500 * time.Microsecond, cause.System: 1500 * time.Microsecond},
		},
		"half of a run": {
			func(th *tt.Thread) { th.Work(20*ms, tt.Work{System: 4 * ms, Faulting: 2 * ms}) },
			states{cause.User: 7 * ms, cause.System: 3 * ms},
		},
		"blocked, then runnable": {
			func(th *tt.Thread) { th.Wait(20*ms, tt.Wait{Syscall: "fsync", Queued: 3 * ms}) },
			states{cause.Disk: 7 * ms, cause.RunQueue: 3 * ms},
		},
		"preempted":       {func(th *tt.Thread) { th.Wait(30*ms, tt.Wait{Flags: record.Preempted}) }, states{cause.RunQueue: 10 * ms}},
		"an unknown wait": {func(th *tt.Thread) { th.Wait(30*ms, tt.Wait{Syscall: "ioctl"}) }, states{cause.Unattributed: 10 * ms}},
	} {
		settle(&a, 10*ms, 20*ms, c.write)
		assert.Equal(t, c.want, a.States, name)
	}
}

func TestCalls(t *testing.T) {
	var a account.Account
	settle(&a, 0, 20*ms, func(th *tt.Thread) {
		th.Work(5*ms, tt.Work{System: 3 * ms, Minor: 2, Calls: []tt.Call{{Syscall: "stat", Count: 12, OnCPU: 2 * ms}, {Syscall: "read", Count: 1, FD: 5, OnCPU: ms}}}).
			Wait(10*ms, tt.Wait{Syscall: "read", FD: 5, Kind: record.Pipe}).
			Work(10*ms, tt.Work{System: 2 * ms, Minor: 4, Calls: []tt.Call{{Syscall: "stat", Count: 8, OnCPU: 2 * ms}}})
	})
	top := a.Costliest(3)
	assert.Equal(t, []any{true, 17, 4, 2}, []any{a.Timed, a.CallCount(), a.Faults, len(top)})
	assert.Equal(t, []string{"read(fd 5) x1 11.000ms", "stat x16 3.000ms"}, []string{a.Describe(top[0]), a.Describe(top[1])})

	settle(&a, 0, 2*ms, func(th *tt.Thread) { th.Run(ms).Work(ms, tt.Work{Untimed: true}) })
	assert.False(t, a.Timed)
}

func TestManyDescriptorsMerge(t *testing.T) {
	var a account.Account
	settle(&a, 0, 200*ms, func(th *tt.Thread) {
		for fd := range int32(200) {
			th.Work(ms, tt.Work{Calls: []tt.Call{{Syscall: "read", Count: 1, FD: 3 + fd}}})
		}
	})
	assert.Equal(t, 200, a.CallCount())
	assert.Less(t, len(a.Calls), 40)
}
