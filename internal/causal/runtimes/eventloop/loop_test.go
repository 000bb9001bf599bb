package eventloop_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/account/accounttest"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/causal/runtimes/eventloop"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const ms = time.Millisecond

func marks(all ...runtimes.Mark) func([]runtimes.Mark, timeline.Interval) []runtimes.Mark {
	return func(list []runtimes.Mark, _ timeline.Interval) []runtimes.Mark { return append(list, all...) }
}

func TestAChildsLateMarkDoesNotClaimTheLoopsSleep(t *testing.T) {
	const socket = record.Object(3)
	b, trace := tt.New(), [16]byte{7}
	b.Thread(10, 10).Endpoints(socket, "10.0.0.1:40000", "10.0.0.2:80").
		Run(ms/2).Transfer(tt.Transfer{Socket: socket, Bytes: 90, Send: true, Request: true, Trace: trace}).Run(ms/10).
		Wait(200*ms, tt.Wait{Syscall: "epoll_wait", Flags: record.EndedByTimer}).Run(ms/10).
		Wait(40*ms, tt.Wait{Syscall: "epoll_wait", Kind: record.Socket, Object: socket}).Run(ms / 10).
		Transfer(tt.Transfer{Socket: socket, Bytes: 9}).Run(ms)
	thread, span := b.Timeline(time.Second).Thread(10, 10, tt.Origin), tt.During(0, 241*ms)
	request := eventloop.Request{Thread: thread, Span: span, Trace: trace, Marks: marks(runtimes.Mark{At: tt.At(ms), Own: true, Trace: trace})}
	var network time.Duration
	for _, p := range eventloop.LaneOf(nil, request) {
		if p.Park == record.ParkNetwork {
			network += p.Duration()
		}
	}
	assert.Greater(t, network, 239*ms)
}

func TestWhatALoopsRequestAwaits(t *testing.T) {
	const peer, collector, pair, moment = 3, 4, 5, ms / 50
	worker := tt.Party{PID: 10, TID: 11, Name: "worker"}
	timer := func(d time.Duration) tt.Wait {
		return tt.Wait{Syscall: "epoll_wait", Flags: record.EndedByTimer, Timeout: d}
	}
	called := tt.Wait{Syscall: "epoll_wait", Kind: record.OtherObject, Waker: worker}
	send := func(th *tt.Thread, socket record.Object) *tt.Thread {
		return th.Transfer(tt.Transfer{Socket: socket, Bytes: 9, Send: true}).Run(moment)
	}
	busy := func(th *tt.Thread) { th.Run(60 * ms) }
	for name, c := range map[string]struct {
		loop, worker func(*tt.Thread)
		request      eventloop.Request
		want         map[string]int
	}{
		"a worker": {
			loop: func(th *tt.Thread) { th.Wait(50*ms, called) }, worker: busy, want: map[string]int{"lock": 50},
		},
		"a worker, among other requests": {
			loop: func(th *tt.Thread) { th.Wait(50*ms, called) }, worker: busy, request: eventloop.Request{IsCrowded: true}, want: map[string]int{"unattributed": 50},
		},
		"a worker, beside a ticker": {
			loop:   func(th *tt.Thread) { th.Wait(30*ms, timer(30*ms)).Run(moment).Wait(20*ms, called) },
			worker: busy, want: map[string]int{"lock": 50},
		},
		"a timer, and only then a worker": {
			loop:   func(th *tt.Thread) { th.Wait(30*ms, timer(30*ms)).Run(moment).Wait(20*ms, called) },
			worker: func(th *tt.Thread) { th.Wait(30*ms, tt.Wait{Syscall: "futex"}).Run(30 * ms) },
			want:   map[string]int{"lock": 20, "unattributed": 30},
		},
		"a call on a socket pair comes as a timer is due": {
			loop: func(th *tt.Thread) {
				th.Wait(50*ms, tt.Wait{Syscall: "epoll_wait", Kind: record.Socket, Object: pair, Timeout: 51 * ms})
			},
			want: map[string]int{"unattributed": 50},
		},
		"a worker calls as a timer fires": {
			loop: func(th *tt.Thread) {
				th.Wait(50*ms, tt.Wait{Syscall: "epoll_wait", Kind: record.OtherObject, Flags: record.EndedByTimer, Timeout: 50 * ms})
			},
			want: map[string]int{"unattributed": 50},
		},
		"a timer, while the SDK exports": {
			loop:    func(th *tt.Thread) { send(th, collector).Wait(50*ms, timer(50*ms)) },
			request: eventloop.Request{Collector: netip.MustParseAddrPort("10.0.0.1:4318")}, want: map[string]int{"sleep": 50},
		},
		"its call, until a timer cuts that short": {
			loop: func(th *tt.Thread) { send(th, peer).Wait(50*ms, timer(50*ms)) }, want: map[string]int{"network": 50},
		},
		"the same, just after another request has ended": {
			loop:    func(th *tt.Thread) { send(th.Run(moment), peer).Wait(50*ms, timer(50*ms)) },
			request: eventloop.Request{Marks: marks(runtimes.Mark{At: tt.At(moment * 3 / 2), IsEnd: true, Trace: [16]byte{2}})}, want: map[string]int{"network": 50},
		},
		"a new connection's first send may be another request's": {
			loop: func(th *tt.Thread) { send(th, peer).Wait(50*ms, timer(50*ms)) }, request: eventloop.Request{IsCrowded: true}, want: map[string]int{"unattributed": 50},
		},
	} {
		b := tt.New()
		loop := b.Thread(10, 10).Endpoints(peer, "10.0.0.1:40000", "10.0.0.2:80").Endpoints(collector, "10.0.0.1:40001", "10.0.0.1:4318").UnixEndpoints(pair, "")
		c.loop(loop.Run(moment))
		loop.Run(moment)
		if c.worker != nil {
			c.worker(b.Thread(worker.PID, worker.TID))
		}
		tl, r := b.Timeline(time.Second), c.request
		r.Thread, r.Span, r.Trace = tl.Thread(10, 10, tt.Origin), tt.During(0, loop.Now), [16]byte{1}
		assert.Equal(t, c.want, accounttest.States(tl, eventloop.LaneOf(nil, r), r.Span), name)
	}
}

func TestLoop(t *testing.T) {
	const peer = 77
	timer := tt.Wait{Syscall: "epoll_wait", Flags: record.EndedByTimer, Timeout: 10 * ms}
	other := []runtimes.Mark{{At: tt.At(11*ms + 100_000), Trace: [16]byte{2}}, {At: tt.At(51 * ms), IsEnd: true, Trace: [16]byte{2}}}
	for name, c := range map[string]struct {
		calls bool
		marks []runtimes.Mark
		want  map[string]int
	}{
		"its timer is due while another request computes":      {false, other, map[string]int{"user": 2, "sleep": 10, "runtime": 40}},
		"its answer comes while another request computes":      {true, other, map[string]int{"user": 2, "network": 30, "runtime": 20}},
		"a timer of the loop's does not hide its open call":    {true, nil, map[string]int{"user": 2, "network": 30, "runtime": 20}},
		"work that nobody claims is neither its nor another's": {false, nil, map[string]int{"user": 2, "sleep": 10, "unattributed": 40}},
	} {
		t.Run(name, func(t *testing.T) {
			b := tt.New()
			thread := b.Thread(10, 10).Endpoints(peer, "127.0.0.1:5000", "127.0.0.1:80").Run(ms / 2)
			if c.calls {
				thread.Transfer(tt.Transfer{Socket: peer, Bytes: 1, Send: true})
			}
			thread.Run(ms/2).Wait(10*ms, timer).Run(40*ms).Work(ms/100, tt.Work{Polled: ms / 200})
			if c.calls {
				thread.Transfer(tt.Transfer{Socket: peer, Bytes: 1, Unread: 20 * ms})
			}
			thread.Run(5 * ms)
			tl, span := b.Timeline(100*ms), tt.During(0, 52*ms)
			r := eventloop.Request{Thread: tl.Process(10, span.To).Thread(10), Span: span, Trace: [16]byte{1}, Marks: marks(c.marks...)}
			assert.Equal(t, c.want, accounttest.States(tl, eventloop.LaneOf(nil, r), span))
		})
	}
}

func TestAReadWithinTheClocksSlackMayBeTheRequestItself(t *testing.T) {
	const client = 77
	for read, want := range map[time.Duration]int{ms / 2: 0, 2 * ms: 40} {
		b := tt.New()
		thread := b.Thread(10, 10).Endpoints(client, "127.0.0.1:80", "127.0.0.1:5000").Run(read).
			Transfer(tt.Transfer{Socket: client, Bytes: 9}).Run(40 * ms).Transfer(tt.Transfer{Socket: client, Bytes: 9, Send: true}).Run(ms / 10)
		tl, span := b.Timeline(100*ms), tt.During(0, thread.Now)
		r := eventloop.Request{Thread: tl.Thread(10, 10, tt.Origin), Span: span, Slack: ms, Trace: [16]byte{1}}
		assert.Equal(t, want, accounttest.States(tl, eventloop.LaneOf(nil, r), span)["runtime"], read)
	}
}

// A loop that never sleeps may go round many times while a request awaits its timer.
func TestWithoutSyscallsALoopThatReadsOftenIsNotBlamed(t *testing.T) {
	const client = 77
	for reads, want := range map[int]int{1: 40, 8: 0} {
		b := tt.New()
		b.Shed = timeline.Syscalls
		thread := b.Thread(10, 10).Endpoints(client, "127.0.0.1:80", "127.0.0.1:5000").Work(2*ms, tt.Work{Untimed: true})
		for range reads {
			thread.Transfer(tt.Transfer{Socket: client, Bytes: 9}).Work(40*ms/time.Duration(reads), tt.Work{Untimed: true})
		}
		thread.Work(5*ms, tt.Work{Untimed: true})
		other := marks(runtimes.Mark{At: tt.At(ms), Own: true, IsEnd: true, Trace: [16]byte{1}},
			runtimes.Mark{At: tt.At(ms + 100_000), Trace: [16]byte{2}}, runtimes.Mark{At: tt.At(41*ms + 100_000), IsEnd: true, Trace: [16]byte{2}})
		tl, span := b.Timeline(100*ms), tt.During(0, 42*ms)
		r := eventloop.Request{Thread: tl.Thread(10, 10, tt.Origin), Span: span, Trace: [16]byte{1}, Marks: other}
		assert.InDelta(t, want, accounttest.States(tl, eventloop.LaneOf(nil, r), span)["runtime"], 1, "%d reads", reads)
	}
}

// The request is taken to have sent another's query, but is not resumed by its answer.
func TestARequestIsNotReadyWhileItsLoopSleeps(t *testing.T) {
	const peer = 3
	idle := tt.Wait{Syscall: "epoll_wait", Kind: record.Socket}
	b := tt.New()
	loop := b.Thread(10, 10).Endpoints(peer, "10.0.0.1:40000", "10.0.0.2:80").Run(ms/2).Transfer(tt.Transfer{Socket: peer, Bytes: 9, Send: true}).
		Run(ms/2).Wait(ms, idle).Run(ms/2).Transfer(tt.Transfer{Socket: peer, Bytes: 9}).Run(40*ms).Wait(50*ms, idle).Run(ms / 2)
	tl := b.Timeline(time.Second)
	r := eventloop.Request{Thread: tl.Thread(10, 10, tt.Origin), Span: tt.During(0, loop.Now), Trace: [16]byte{1}}
	r.Marks = marks(runtimes.Mark{At: tt.At(42 * ms), IsEnd: true, Trace: [16]byte{2}})
	assert.Zero(t, accounttest.States(tl, eventloop.LaneOf(nil, r), r.Span)["runtime"])
}
