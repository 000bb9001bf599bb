package account_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

func TestCoarseningKeepsTheTimeOfEachCause(t *testing.T) {
	const rounds = 8000
	settle := func(bytes int) (a account.Account, grain time.Duration) {
		b := tt.New()
		tl, th := timeline.New(b.Source, timeline.Limits{Age: time.Minute, Bytes: bytes}), b.Thread(10, 10)
		for n := range rounds {
			th.Work(400*time.Microsecond, tt.Work{System: 100 * time.Microsecond, Lent: 50 * time.Microsecond, Untimed: true})
			th.Sleep(200*time.Microsecond).Run(100*time.Microsecond).Wait(300*time.Microsecond, tt.Wait{Syscall: "fsync"})
			if n%100 == 99 {
				require.NoError(t, tl.Add(b.Chunk(th.Now)))
			}
		}
		thread, during := tl.Thread(10, 10, tt.At(0)), tt.During(0, th.Now)
		a.Settle(tl, lane.Lane{}.Thread(thread, during), during, true)
		return a, thread.Process.Grain(tt.At(0))
	}
	fine, fineGrain := settle(64 << 20)
	coarse, coarseGrain := settle(256 << 10)
	require.Zero(t, fineGrain)
	require.Positive(t, coarseGrain)
	for why, each := range map[cause.Cause]time.Duration{cause.CPUUser: 350, cause.CPUSyscall: 100, cause.CPUContention: 50, cause.Sleep: 200, cause.DiskSync: 300} {
		assert.Equal(t, rounds*each*time.Microsecond, fine.Causes[why], why)
		assert.InEpsilon(t, fine.Causes[why], coarse.Causes[why], 0.01, why)
	}
}
