package registry_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const ms = time.Millisecond

func TestWhichRuleReadsAFutexWait(t *testing.T) {
	timedOut := tt.Wait{Syscall: "futex", Kind: record.Futex, Object: 64, Flags: record.EndedByTimer}
	wokenBy := func(pid record.PID, name string) tt.Wait {
		return tt.Wait{Syscall: "futex", Kind: record.Futex, Object: 64, Waker: tt.Party{PID: pid, TID: 11, Name: name}}
	}
	for name, c := range map[string]struct {
		language   string
		isGo, inGC bool
		lasts      time.Duration
		wait       tt.Wait
		want       string
	}{
		"the switch interval in Python":    {language: "python", lasts: 5 * ms, wait: timedOut, want: "cpython.gil"},
		"another timeout in Python":        {language: "python", lasts: 7 * ms, wait: timedOut, want: "recorded"}, // it is no sleep
		"the switch interval in Ruby":      {language: "ruby", lasts: 5 * ms, wait: timedOut, want: "account.futex_timed_out"},
		"a safepoint, with no language":    {lasts: 5 * ms, wait: wokenBy(10, "VM Thread"), want: "hotspot.gc_pause"},
		"another JVM's thread":             {lasts: 5 * ms, wait: wokenBy(20, "VM Thread"), want: "account.futex_woken"},
		"in the middle of V8's collection": {inGC: true, lasts: 5 * ms, wait: wokenBy(10, "node"), want: "v8.gc_helpers"},
		"in the middle of Go's collection": {isGo: true, inGC: true, lasts: 5 * ms, wait: wokenBy(10, "shop"), want: "account.futex_woken"},
	} {
		b := tt.New()
		b.Unannounced(10, 10).Task(tt.Task{Go: c.isGo}).Work(ms, tt.Work{Tick: true, InGC: c.inGC}).Wait(c.lasts, c.wait).Run(ms)
		b.Thread(10, 11).Run(10 * ms)
		line, during := b.Timeline(time.Second), tt.During(0, c.lasts+2*ms)
		a := account.Account{Language: c.language}
		a.Settle(line, lane.Lane{}.Thread(line.Thread(10, 10, during.To), during), during, true)
		assert.Equal(t, c.want, a.Entries[0].Rule.String(), name)
	}
}

func TestThreadsThatHideTheirTasksGiveNoLane(t *testing.T) {
	for _, c := range []struct {
		thread, syscall string
		want            cause.Reason
	}{
		{"worker-1", "futex", ""},
		{"ForkJoinPool-1-", "futex", cause.Ambiguous},
		{"tokio-rt-worker", "futex", cause.Ambiguous},
		{"tokio-rt-worker", "fsync", ""},
	} {
		b := tt.New()
		b.Unannounced(10, 10).Task(tt.Task{Name: c.thread}).Run(2*ms).Wait(20*ms, tt.Wait{Syscall: c.syscall}).Run(2 * ms)
		batch := join.Batch{Spans: []join.Span{{Start: b.Wall(ms) + 1, End: b.Wall(23 * ms)}}}
		batch.Join(b.Timeline(time.Second), join.Sender{PID: 10})
		l := batch.Lane(0, nil)
		assert.Equal(t, c.want, batch.Matches[0].Reason, c)
		assert.Equal(t, c.want != "", len(l) == 0, c)
	}
}
