package join_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

func TestARequestWhoseClockWasAnchoredAcrossAPreemption(t *testing.T) {
	const us, preempted = time.Microsecond, 2 * ms
	joined := func(port uint16, flags record.WaitFlag) []outcome {
		b := tt.New()
		b.Thread(10, 10).Endpoints(2, "10.0.0.1:80", "10.0.0.2:40000").Run(100*us).Transfer(tt.Transfer{Socket: 2, Bytes: 90, Request: true}).
			Run(100*us).Wait(preempted, tt.Wait{Flags: flags, Queued: preempted}).Run(200 * us).Sleep(400 * ms).Run(200 * us).Sleep(ms)
		request, call := span(220*us, 400550*us), span(330*us, 400450*us)
		request.Kind, request.PeerPort = join.Server, port
		call.ID, call.Parent = [8]byte{2}, request.ID
		return outcomes(b.Timeline(time.Second), join.Sender{PID: 10}, call, request)
	}
	ambiguous := outcome{join.ByProcess, cause.Ambiguous, 0}
	assert.Equal(t, []outcome{{join.ByTiming, "", 10}, {join.BySocket, "", 10}}, joined(40000, record.Preempted))
	assert.Equal(t, []outcome{ambiguous, ambiguous}, joined(40001, record.Preempted), "the thread read another request")
	assert.Equal(t, []outcome{ambiguous, ambiguous}, joined(40000, 0), "the thread was asleep")
}

func TestASpanThatBeginsInAPreemptionOfItsParentsThread(t *testing.T) {
	const us = time.Microsecond
	child := func(flags record.WaitFlag) outcome {
		b := tt.New()
		b.Thread(10, 10).Endpoints(2, "10.0.0.1:80", "10.0.0.2:40000").Run(100*us).Transfer(tt.Transfer{Socket: 2, Bytes: 90, Request: true}).
			Run(200*us).Wait(100*us, tt.Wait{Flags: flags, Queued: 100 * us}).Run(200 * us).Sleep(400 * ms).Run(200 * us).Sleep(ms)
		request, call := span(150*us, 400750*us), span(350*us, 400650*us)
		request.Kind, request.PeerPort = join.Server, 40000
		call.ID, call.Parent = [8]byte{2}, request.ID
		return outcomes(b.Timeline(time.Second), join.Sender{PID: 10}, call, request)[0]
	}
	assert.Equal(t, outcome{join.ByTiming, "", 10}, child(record.Preempted))
	assert.Equal(t, outcome{join.ByProcess, cause.Ambiguous, 0}, child(0))
}

func TestTheSpansInsideARequestWhoseClockCountsMilliseconds(t *testing.T) {
	const us, early = time.Microsecond, 700 * time.Microsecond
	child := func(language string) outcome {
		b := tt.New()
		b.WallOffset -= time.Duration(b.Wall(100*ms) % int64(ms))
		b.Thread(10, 10).Sleep(100*ms + 600*us).Run(300 * us).Sleep(400 * ms).Run(300 * us).Sleep(50 * ms)
		request, call := span(0, 0), span(0, 0)
		request.Kind, request.Start, request.End = join.Server, b.Wall(100*ms+700*us-early), b.Wall(501*ms+100*us-early)
		call.ID, call.Parent, call.Start, call.End = [8]byte{2}, request.ID, b.Wall(100*ms+800*us-early), b.Wall(501*ms+10*us-early)
		return outcomes(b.Timeline(time.Second), join.Sender{PID: 10, Language: language}, call, request)[0]
	}
	assert.Equal(t, outcome{join.ByTiming, "", 10}, child("java"))
	assert.NotEqual(t, join.ByTiming, child("python").method, "its SDK reads the wall clock for each span")
}
