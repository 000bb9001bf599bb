package record_test

import (
	"encoding/binary"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const ms = time.Millisecond

func one(t *testing.T, write func(*tt.Thread)) record.Record {
	t.Helper()
	b := tt.New()
	write(b.Unannounced(10, 11))
	r, rest, err := record.Next(b.Records())
	require.NoError(t, err)
	require.Empty(t, rest)
	return r
}

func TestRun(t *testing.T) {
	r := record.Run{Record: one(t, func(th *tt.Thread) {
		th.Work(5*ms, tt.Work{System: 2 * ms, Faulting: 9 * ms, Minor: 3, Major: 1, Polled: ms, Tick: true, Calls: []tt.Call{{Syscall: "write", Count: 4, FD: 7, OnCPU: ms}}})
	})}
	assert.Equal(t, []any{record.PID(10), record.TID(11), 11, tt.At(0), tt.At(5 * ms)}, []any{r.PID(), r.TID(), r.CPU(), r.Start(), r.End()})
	assert.Equal(t, []any{true, true, 2 * ms, 4, 1}, []any{r.Timed(), r.EndsAtTick(), r.System(), r.Faults(), r.Calls()})
	assert.Equal(t, 3*ms, r.Faulting(), "sampled time is cut to what the run has left")
	assert.Equal(t, record.Call{Syscall: 1, FD: 7, Count: 4, OnCPU: ms}, r.Call(0))
	polled, ok := r.Polled()
	assert.Equal(t, []any{tt.At(ms), true}, []any{polled, ok})
}

func TestWait(t *testing.T) {
	waker, rival := tt.Party{PID: 1, TID: 2, Name: "waker"}, tt.Party{PID: 3, TID: 4, Name: "sixteen-byte-nam"}
	for _, want := range [][2]tt.Party{{}, {waker, {}}, {{}, rival}, {waker, rival}} {
		w := record.Wait{Record: one(t, func(th *tt.Thread) {
			th.Wait(5*ms, tt.Wait{Syscall: "poll", Kind: record.Pipe, Object: 9, FD: 3, Queued: ms, Timeout: 20 * ms, Waker: want[0], Rival: want[1]})
		})}
		assert.Equal(t, []any{record.Syscall(7), record.Pipe, record.Object(9), int32(3), tt.At(4 * ms), 20 * ms},
			[]any{w.Syscall(), w.Kind(), w.Object(), w.FD(), w.Runnable(), w.Timeout()})
		for i, party := range []func() (record.Party, bool){w.Waker, w.Rival} {
			p, ok := party()
			assert.Equal(t, want[i], tt.Party{PID: p.PID, TID: p.TID, Name: p.Name()})
			assert.Equal(t, want[i] != tt.Party{}, ok)
		}
	}
}

func TestTask(t *testing.T) {
	k := record.Task{Record: one(t, func(th *tt.Thread) {
		th.Task(tt.Task{Name: "caf\xc3", Host: "pod", Started: ms, Cgroup: 5, CPUCgroup: 6, Parent: 9, OwnPID: 1, OwnTID: 2, Go: true})
	})}
	assert.Equal(t, []any{"caf\uFFFD", "pod", tt.At(ms), [2]record.Object{5, 6}, record.PID(9), uint32(1), uint32(2), true, false},
		[]any{k.Name(), k.Host(), k.Started(), k.Cgroups(), k.Parent(), k.OwnPID(), k.OwnTID(), k.IsGo(), k.IsExec()})
}

func TestName(t *testing.T) {
	for _, path := range []string{"/", "/var/log/app.log", ".../deep/file"} {
		assert.Equal(t, path, record.Name{Record: one(t, func(th *tt.Thread) { th.Name(1, path) })}.Path())
	}
}

func TestEndpoints(t *testing.T) {
	for given, want := range map[string]string{"10.0.0.1:80": "10.0.0.1:80", "[fd00::1]:80": "[fd00::1]:80", "[::ffff:10.0.0.1]:80": "10.0.0.1:80"} {
		e := record.Endpoints{Record: one(t, func(th *tt.Thread) { th.Endpoints(1, given, given+"1") })}
		assert.Equal(t, []string{want, want + "1", ""}, []string{e.Local().String(), e.Remote().String(), e.Path()})
	}
	for given, want := range map[string]string{"/run/db.sock": "/run/db.sock", "\x00bus": "@bus", "": ""} {
		e := record.Endpoints{Record: one(t, func(th *tt.Thread) { th.UnixEndpoints(1, given) })}
		assert.Equal(t, want, e.Path())
		assert.False(t, e.Local().IsValid())
	}
}

func TestTransfer(t *testing.T) {
	x := record.Transfer{Record: one(t, func(th *tt.Thread) {
		th.Transfer(tt.Transfer{Socket: 4, Bytes: -11, Request: true, Trace: [16]byte{0xab}, Span: [8]byte{0xcd}})
	})}
	trace, span, ok := x.Traceparent()
	assert.Equal(t, []any{record.Object(4), -11, false, true, [16]byte{0xab}, [8]byte{0xcd}, true},
		[]any{x.Socket(), x.Bytes(), x.IsSend(), x.IsRequest(), trace, span, ok})
	x.Record[50] = 'z'
	_, _, ok = x.Traceparent()
	assert.False(t, ok, "the ids are not hexadecimal")
}

func TestSighting(t *testing.T) {
	s := record.Sighting{Record: one(t, func(th *tt.Thread) {
		th.Sighting(tt.Sighting{Event: record.Left, Goroutine: 7, Park: record.ParkSleep, Object: 1 << 63, Switches: 3, Owns: true})
	})}
	assert.Equal(t, []any{record.Left, record.Goroutine(7), record.ParkSleep, record.MaxTime, uint8(3), false, true},
		[]any{s.Event(), s.Goroutine(), s.Park(), s.Due(), s.Switches(), s.Prompt(), s.Owns()})
}

func TestNext(t *testing.T) {
	le := binary.LittleEndian
	for name, c := range map[string]struct {
		change func(r []byte) []byte
		err    string
	}{
		"a later type":      {func(r []byte) []byte { r[2] = 200; return r }, ""},
		"trailing fields":   {func(r []byte) []byte { r[0] += 2; return append(r, 1, 2) }, ""},
		"half a header":     {func(r []byte) []byte { return r[:16] }, "too few"},
		"cut short":         {func(r []byte) []byte { return r[:40] }, "40 remain"},
		"no size":           {func(r []byte) []byte { r[0] = 0; return r }, "claims 0 bytes"},
		"missing calls":     {func(r []byte) []byte { r[3] = 1; return r }, "needs 64"},
		"beyond the bound":  {func(r []byte) []byte { le.PutUint64(r[16:], 1<<62); return r }, "impossible times"},
		"before boot":       {func(r []byte) []byte { le.PutUint64(r[24:], 1<<60); return r }, "impossible times"},
		"negative duration": {func(r []byte) []byte { le.PutUint64(r[24:], 1<<63); return r }, "impossible times"},
	} {
		given := c.change(one(t, func(th *tt.Thread) { th.Run(ms) }))
		if r, _, err := record.Next(given); c.err != "" {
			assert.ErrorContains(t, err, c.err, name)
		} else {
			assert.Equal(t, record.Record(given), r, name)
		}
	}
}

// Next caps a record's capacity, so a view that reads past its end panics.
func FuzzNext(f *testing.F) {
	for rest := tt.Sample(); len(rest) > 0; {
		r, after, err := record.Next(rest)
		require.NoError(f, err)
		f.Add([]byte(r))
		rest = after
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, rest, err := record.Next(data)
		if err != nil {
			return
		}
		require.Equal(t, len(data), cap(r)+len(rest))
		inside := func(at record.Time) { require.True(t, 0 <= r.Start() && r.Start() <= at && at <= r.End()) }
		var values []any
		switch r.Type() {
		case record.TypeRun:
			v := record.Run{Record: r}
			polled, _ := v.Polled()
			inside(polled)
			inside(v.Start().Add(v.System() + v.Faulting()))
			values = []any{v.Timed(), v.EndsAtTick(), v.Faults()}
			for i := range v.Calls() {
				require.GreaterOrEqual(t, v.Call(i).OnCPU, time.Duration(0))
			}
		case record.TypeWait:
			v := record.Wait{Record: r}
			inside(v.Runnable())
			waker, _ := v.Waker()
			rival, _ := v.Rival()
			values = []any{waker.Name(), rival.Name(), v.Kind(), v.Object(), v.Syscall(), v.Timeout(), v.FD()}
		case record.TypeTask:
			v := record.Task{Record: r}
			v.Credentials()
			values = []any{v.Name(), v.Host(), v.Started(), v.Cgroups(), v.Parent(), v.OwnPID(), v.OwnTID(), v.IsGo(), v.IsExec()}
		case record.TypeName:
			v := record.Name{Record: r}
			values = []any{v.Path(), v.Object()}
		case record.TypeEndpoints:
			v := record.Endpoints{Record: r}
			values = []any{v.Path(), v.Object(), v.Local(), v.Remote()}
		case record.TypeTransfer:
			v := record.Transfer{Record: r}
			_, _, traced := v.Traceparent()
			values = []any{traced, v.Socket(), v.Bytes(), v.IsSend(), v.IsRequest()}
		case record.TypeBlock:
			v := record.Block{Record: r}
			values = []any{v.Device(), v.Bytes()}
		case record.TypeGoroutine:
			v := record.Sighting{Record: r}
			values = []any{v.Event(), v.Prompt(), v.Owns(), v.Goroutine(), v.Due(), v.Socket(), v.Park(), v.Switches()}
		default:
			inside(r.End())
		}
		for _, value := range values {
			switch value := value.(type) {
			case string:
				require.True(t, utf8.ValidString(value), "%q", value)
			case record.Time:
				require.True(t, 0 <= value && value <= record.MaxTime, value)
			}
		}
	})
}
