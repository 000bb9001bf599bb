package account_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const database, cache, pair, mate record.Object = 5, 6, 7, 8

type booked struct {
	cause  cause.Cause
	object record.Object
}

// waitsOf sums the waits that are sure enough for a verdict, in whole milliseconds.
func waitsOf(write func(*tt.Thread)) map[booked]int {
	var a account.Account
	settle(&a, 0, 100*ms, func(th *tt.Thread) {
		write(th.Endpoints(database, "10.0.0.1:40000", "10.0.0.2:5432").Endpoints(cache, "10.0.0.1:40001", "10.0.0.3:6379").
			UnixMate(mate, pair, "").UnixMate(pair, mate, ""))
	})
	sums := map[booked]int{}
	for _, e := range a.Entries {
		if e.IsWait && e.Doubt <= 0.5 {
			sums[booked{e.Cause, e.Object}] += int(e.Time / ms)
		}
	}
	return sums
}

func timedOut(w tt.Wait) tt.Wait {
	w.Flags |= record.EndedByTimer
	return w
}

func TestAWaitForSeveralThings(t *testing.T) {
	const moment = 20 * time.Microsecond
	ask := func(th *tt.Thread, socket record.Object) *tt.Thread {
		return th.Run(moment).Transfer(tt.Transfer{Socket: socket, Bytes: 9, Send: true}).Run(moment)
	}
	read := func(th *tt.Thread, socket record.Object, unread time.Duration) {
		th.Run(moment).Transfer(tt.Transfer{Socket: socket, Bytes: 9, Unread: unread}).Run(moment)
	}
	for kind, poll := range map[string]tt.Wait{
		"mixed descriptors": {Syscall: "poll", Kind: record.OtherObject},
		"sockets":           {Syscall: "pselect6", Kind: record.Socket},
		"io_uring":          {Syscall: "io_uring_enter", Flags: record.IOWait},
	} {
		tick := timedOut(poll)
		for name, c := range map[string]struct {
			write func(*tt.Thread)
			want  map[booked]int
		}{
			"ticks, then the answer": {
				func(th *tt.Thread) {
					read(ask(th, database).Wait(30*ms, tick).Run(moment).Wait(10*ms, poll), database, 2*moment)
				},
				map[booked]int{{cause.NetPeer, database}: 40},
			},
			"an answer whose arrival is not on record": {
				func(th *tt.Thread) { read(ask(th, database).Wait(30*ms, poll), database, 0) },
				map[booked]int{{cause.NetPeer, database}: 30},
			},
			"the earlier of two calls is answered": {
				func(th *tt.Thread) { read(ask(ask(th, cache), database).Wait(30*ms, poll), cache, 2*moment) },
				map[booked]int{{cause.NetPeer, cache}: 30},
			},
			"it gives up": {
				func(th *tt.Thread) { ask(th, database).Wait(30*ms, tick).Run(moment) },
				map[booked]int{{cause.NetPeer, database}: 30},
			},
			"it connects": {
				func(th *tt.Thread) {
					th.Run(moment).Wait(30*ms, tick).Wait(10*ms, poll).Connection(database, record.Opened, 40*ms+moment)
				},
				map[booked]int{{cause.NetConnect, database}: 40},
			},
			"a timeout, with no call open": {
				func(th *tt.Thread) { read(ask(th, database), database, 0); th.Wait(30*ms, tick) },
				map[booked]int{},
			},
			"a timeout between two sends": {
				func(th *tt.Thread) { ask(ask(th, database).Wait(30*ms, tick), database) },
				map[booked]int{},
			},
			"a timeout, while the answer lay unread": {
				func(th *tt.Thread) { read(ask(th, database).Wait(30*ms, tick), database, 25*ms) },
				map[booked]int{},
			},
		} {
			assert.Equal(t, c.want, waitsOf(c.write), "%s: %s", kind, name)
		}
	}
}

func TestIOUringWaitsForTheDiskOnlyIfARequestEndsIt(t *testing.T) {
	ring := tt.Wait{Syscall: "io_uring_enter", Flags: record.IOWait}
	assert.Equal(t, map[booked]int{{cause: cause.DiskIO}: 30}, waitsOf(func(th *tt.Thread) { th.Wait(30*ms, ring).Block(30*ms, "vda", 4096) }))
	assert.Empty(t, waitsOf(func(th *tt.Thread) { th.At(ms).Block(ms, "vda", 4096).At(0).Wait(30*ms, ring) }))
}

func TestAWaitOnOneDescriptor(t *testing.T) {
	const file record.Object = 9
	reader := tt.Party{PID: 20, TID: 20, Name: "sshd"}
	for name, c := range map[string]struct {
		wait tt.Wait
		want map[booked]int
	}{
		"a timerfd":                      {timedOut(tt.Wait{Syscall: "read", FD: 3, Kind: record.OtherObject}), map[booked]int{{cause: cause.Sleep}: 30}},
		"a poll of an eventfd times out": {timedOut(tt.Wait{Syscall: "poll", FD: 3, Kind: record.OtherObject}), map[booked]int{{cause: cause.Sleep}: 30}},
		"a full terminal":                {tt.Wait{Syscall: "write", FD: 1, Kind: record.OtherObject, Waker: reader}, map[booked]int{{cause: cause.PipeBackpressure}: 30}},
		"a splice from a cached file":    {tt.Wait{Syscall: "splice", FD: 3, Kind: record.File, Object: file}, map[booked]int{{cause: cause.PipeBackpressure}: 30}},
		"a splice from a cold file":      {tt.Wait{Syscall: "splice", FD: 3, Kind: record.File, Object: file, Flags: record.IOWait}, map[booked]int{{cause.DiskIO, file}: 30}},
		"a splice from a pipe":           {tt.Wait{Syscall: "splice", FD: 3, Kind: record.Pipe, Waker: reader}, map[booked]int{}},
		"sendfile from a cold file":      {tt.Wait{Syscall: "sendfile", FD: 3, Kind: record.Socket, Object: database, Flags: record.IOWait}, map[booked]int{{cause: cause.DiskIO}: 30}},
		"an idle socket pair":            {timedOut(tt.Wait{Syscall: "poll", FD: 3, Kind: record.Socket, Object: pair}), map[booked]int{}},
	} {
		assert.Equal(t, c.want, waitsOf(func(th *tt.Thread) { th.Wait(30*ms, c.wait) }), name)
	}
	assert.Equal(t, map[booked]int{{cause.NetPeer, pair}: 30}, waitsOf(func(th *tt.Thread) {
		th.Transfer(tt.Transfer{Socket: pair, Bytes: 9, Send: true}).Wait(30*ms, timedOut(tt.Wait{Syscall: "poll", FD: 3, Kind: record.Socket, Object: pair}))
	}), "a socket pair on which it has asked")
}
