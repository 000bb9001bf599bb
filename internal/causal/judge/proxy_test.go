package judge_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

var idle = tt.Wait{Syscall: "epoll_wait", Kind: record.Socket}

// The proxy's requests are not on record. It relays another client's slow answer, from another upstream, just before the victim's.
func TestAChainGoesThroughAProxyWhoseQuickCallsAreLeftOut(t *testing.T) {
	const toSleeper, atSleeper, toOther, atOther, otherClient record.Object = 21, 22, 23, 24, 25
	slow := func(socket record.Object, send bool, took time.Duration) tt.Transfer {
		return tt.Transfer{Socket: socket, Bytes: 9, Send: send, Turnaround: took}
	}
	v := judgeOf(play(func(s scene) {
		proxy, _ := s.task(20, 20, "proxy")
		sleeper, _ := s.task(30, 30, "sleeper")
		worker, _ := s.task(40, 40, "worker")
		s.victim.Run(100*us).Dialed(client, "127.0.0.1:40000", "127.0.0.1:80").Transfer(tt.Transfer{Socket: client, Bytes: 9, Send: true}).
			Run(10*us).Wait(300*ms+190*us, receive).Transfer(tt.Transfer{Socket: client, Bytes: 9}).Run(100 * us)
		sleeper.Accepted(atSleeper, "127.0.0.1:81", "127.0.0.1:40001").Run(ms).Sleep(299 * ms).Run(50 * us).Transfer(slow(atSleeper, true, 300*ms)).Run(us)
		worker.Accepted(atOther, "127.0.0.1:82", "127.0.0.1:40002").Run(300 * ms).Transfer(slow(atOther, true, 100*ms)).Run(us)
		proxy.Accepted(server, "127.0.0.1:80", "127.0.0.1:40000").Accepted(otherClient, "127.0.0.1:80", "127.0.0.1:40009").
			Dialed(toSleeper, "127.0.0.1:40001", "127.0.0.1:81").Dialed(toOther, "127.0.0.1:40002", "127.0.0.1:82").
			Run(ms).Wait(299*ms+100*us, idle).
			Run(20 * us).Transfer(slow(toSleeper, false, 300*ms)).Run(20 * us).Transfer(slow(toOther, false, 100*ms)).
			Run(20 * us).Transfer(slow(otherClient, true, 100*ms)).Run(20 * us).Transfer(slow(server, true, 300*ms)).Run(us)
	}), nil)
	assert.Equal(t, "net.peer net.peer sleep < sleeper", chainOf(v))
}

func TestAWaitForTheNextRequestIsNoLink(t *testing.T) {
	v := judgeOf(play(func(s scene) {
		selector, waker := s.task(10, 11, "selector")
		caller, _ := s.task(20, 20, "caller")
		s.victim.Run(100*us).Wait(200*ms, futex(0x1000, waker)).Run(100 * us)
		caller.Dialed(client, "127.0.0.1:40000", "127.0.0.1:80").Sleep(199 * ms).Transfer(tt.Transfer{Socket: client, Bytes: 9, Send: true}).Run(us)
		selector.Accepted(server, "127.0.0.1:80", "127.0.0.1:40000").Run(10*us).Transfer(answer).Run(10*us).
			Wait(199*ms, tt.Wait{Syscall: "recvfrom", Kind: record.Socket, Object: server}).Transfer(request).Run(2 * ms)
	}), nil)
	assert.Equal(t, "lock.futex < selector", chainOf(v))
}
