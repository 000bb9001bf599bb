package lane_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/lane"
	"github.com/underspan/underspan/internal/record"
	tt "github.com/underspan/underspan/internal/timeline/timelinetest"
)

func TestAChildsLateMarkDoesNotClaimTheLoopsSleep(t *testing.T) {
	const ms, socket = time.Millisecond, record.Object(3)
	b, trace := tt.New(), [16]byte{7}
	b.Thread(10, 10).Endpoints(socket, "10.0.0.1:40000", "10.0.0.2:80").
		Run(ms/2).Transfer(tt.Transfer{Socket: socket, Bytes: 90, Send: true, Request: true, Trace: trace}).Run(ms/10).
		Wait(200*ms, tt.Wait{Syscall: "epoll_wait", Flags: record.EndedByTimer}).Run(ms/10).
		Wait(40*ms, tt.Wait{Syscall: "epoll_wait", Kind: record.Socket, Object: socket}).Run(ms / 10).
		Transfer(tt.Transfer{Socket: socket, Bytes: 9}).Run(ms)
	thread, span := b.Timeline(time.Second).Thread(10, 10, tt.Origin), tt.During(0, 241*ms)
	request := lane.Request{Thread: thread, Span: span, Trace: trace, Marks: []lane.Mark{{At: tt.At(ms), Own: true, Trace: trace}}}
	var network time.Duration
	for _, p := range lane.Loop(lane.Lane{}.Thread(thread, span, 0), request) {
		if p.Park == record.ParkNetwork {
			network += p.Duration()
		}
	}
	assert.Greater(t, network, 239*ms)
}
