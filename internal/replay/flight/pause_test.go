package flight

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/replay/recording"
)

func TestAWindowSaysWhatAPauseTookFromIt(t *testing.T) {
	const s = time.Second
	assert.Empty(t, pause{}.describeIn(0, 30*s))
	assert.Empty(t, pause{5 * s, 10 * s, "shed"}.describeIn(10*s, 40*s))
	assert.Equal(t, "the recorder was paused, last from 0s to 2s of the window's 30s (shed)", pause{5 * s, 12 * s, "shed"}.describeIn(10*s, 40*s))
	assert.Equal(t, "the recorder was paused, last from 25s to 30s of the window's 30s (shed)", pause{35 * s, notYet, "shed"}.describeIn(10*s, 40*s))
}

func TestAVerdictInAPauseGetsItsReason(t *testing.T) {
	var warnings []error
	r := &Recorder{
		Options:    Options{Rules: []Rule{{}}, Linger: time.Hour, Warn: func(err error) { warnings = append(warnings, err) }},
		probeClock: probeClock{began: time.Now(), skew: time.Minute},
		services:   map[uint32]*recordedService{7: {service: newService(7, 0)}},
	}
	inPause := hub.Verdict{PID: 7, TraceID: "abc", Start: time.Now().Add(-8 * time.Second), Duration: time.Second}
	for _, to := range []time.Duration{notYet, 55 * time.Second} {
		r.pause, warnings = pause{50 * time.Second, to, "it is shed"}, nil
		r.OnVerdict(inPause)
		require.Len(t, warnings, 1)
		assert.EqualError(t, warnings[0], "trace abc of process 7 was not saved: the recorder was paused throughout (it is shed)")
		assert.Nil(t, r.services[7].pending, "it does not use up the interval between saves")
	}

	r.pause.to, warnings = notYet, nil
	r.OnVerdict(hub.Verdict{PID: 7, Start: time.Now().Add(-12 * time.Second), Duration: 5 * time.Second})
	assert.Empty(t, warnings)
	require.NotNil(t, r.services[7].pending, "the span began before the pause")
	r.services[7].pending.timer.Stop()
}

func TestAConnectionGoesOnAfterAPause(t *testing.T) {
	d := dial()
	d.send("GET a\r\n")
	stale := d.now
	d.now, d.written, d.read = d.now+time.Minute, d.written+100, d.read+100
	d.resume(d.now)
	d.trim(d.now, 1<<20)
	d.read += 5
	d.take(&kernelRecord{time: stale, stream: 1, kind: received, flags: isDialed | isTCP, written: d.written, read: d.read, result: 5, data: []byte("+zz\r\n")})
	d.send("GET b\r\n")
	assert.Equal(t, []string{"1 +zz\r\n", "1 GET b\r\n"}, d.said(), "a reply from after the pause is no answer to a request from before it")
	assert.Less(t, d.lossAt, d.windowStart)
}

func TestAConnectionThatWasMadeInAPauseIsStillAClients(t *testing.T) {
	for request, wantNote := range map[string]bool{"GET a\r\n": true, "GET / HTTP/1.1\r\n\r\n": false} {
		s := newService(1, 0)
		s.sawStart = true
		s.resume(time.Second)
		const flags = isDialed | isFirst | isTCP
		s.take(&kernelRecord{time: 2 * time.Second, stream: 1, kind: described, flags: flags, family: unix.AF_INET, data: make([]byte, descriptionSize)})
		s.take(&kernelRecord{time: 3 * time.Second, stream: 1, kind: sent, flags: flags, result: len(request), data: []byte(request)})
		records := s.snapshot().records
		assert.Equal(t, recording.Dialed, records[0].(*recording.Stream).Role)
		note, noted := records[len(records)-1].(*recording.Note)
		require.Equal(t, wantNote, noted, request)
		if noted {
			assert.Contains(t, note.Text, "its login may be missing")
		}
	}
}
