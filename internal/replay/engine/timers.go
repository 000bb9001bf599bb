package engine

import (
	"encoding/binary"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
)

// timerKey names a process's alarm, one of its POSIX timers, or a timerfd.
type timerKey struct {
	process *ptracer.Process
	family  string
	id      int
}

type timer struct {
	clock    int
	interval time.Duration
	alarm    *item
	fire     func()
	// clear forgets expiries that have not been read.
	clear func()
}

func (e *engine) arm(m *timer, at time.Duration) {
	m.alarm = e.at(at, func() {
		m.alarm = nil
		if m.interval > 0 {
			e.arm(m, at+m.interval)
		}
		m.fire()
	})
}

func (m *timer) left(now time.Duration) time.Duration {
	if m.alarm == nil {
		return 0
	}
	return max(time.Microsecond, m.alarm.time-now)
}

func (e *engine) timerCall(c *call) {
	t := c.thread
	family, verb, _ := strings.Cut(c.Name, "_")
	key := timerKey{t.Process, family, c.Int(1)}
	if verb == "" {
		key = timerKey{process: t.Process}
		if e.timers[key] == nil {
			e.timers[key] = &timer{fire: func() { e.signal(key.process, 0, unix.SIGALRM, signalInfo(unix.SIGALRM, 0x80)) }}
		}
	}
	switch m := e.timers[key]; {
	case verb == "create":
		e.createTimer(c, key)
	case m == nil && family == "timerfd" && t.Link(key.id) == "anon_inode:[eventfd]":
		e.diverge(c, "a timerfd cannot be replayed through a copy of its descriptor")
	case m == nil, strings.HasSuffix(c.Name, "itimer") && c.Int(1) != unix.ITIMER_REAL:
		t.Resume() // the timer counts CPU time, or does not exist
	case c.Name == "alarm":
		left := (m.left(c.time) + time.Second - 1) / time.Second
		e.setTimer(m, c.time, time.Duration(uint32(c.Arg(1)))*time.Second, 0)
		t.Answer(int64(left))
	case c.Name == "setitimer":
		e.exchangeTimer(c, m, ptracer.Timeval, c.Arg(2), c.Arg(3), false)
	case c.Name == "getitimer":
		e.exchangeTimer(c, m, ptracer.Timeval, 0, c.Arg(2), false)
	case verb == "settime":
		e.exchangeTimer(c, m, ptracer.Timespec, c.Arg(3), c.Arg(4), c.Int(2)&unix.TIMER_ABSTIME != 0)
	case verb == "gettime":
		e.exchangeTimer(c, m, ptracer.Timespec, 0, c.Arg(2), false)
	default:
		e.dropTimer(key)
		t.Resume()
	}
}

func (e *engine) dropTimer(key timerKey) {
	if m := e.timers[key]; m != nil {
		m.alarm.cancel()
		delete(e.timers, key)
	}
}

func (e *engine) setTimer(m *timer, from, value, interval time.Duration) {
	m.alarm.cancel()
	m.alarm, m.interval = nil, min(interval, ptracer.Forever)
	if m.clear != nil {
		m.clear()
	}
	if value > 0 {
		e.arm(m, from+value)
	}
}

// exchangeTimer reads a timer's setting, and changes it if there is a new one.
func (e *engine) exchangeTimer(c *call, m *timer, unit ptracer.Unit, setting, old uint64, absolute bool) {
	t := c.thread
	interval, intervalOK := t.Duration(setting, unit)
	value, valueOK := t.Duration(setting+16, unit)
	if !intervalOK || !valueOK {
		c.fail(unix.EINVAL)
		return
	}
	if old != 0 {
		t.SetDuration(old, unit, m.interval)
		t.SetDuration(old+16, unit, m.left(c.time))
	}
	if setting != 0 {
		from := c.time
		if absolute {
			from = -time.Duration(e.Clocks[m.clock])
		}
		e.setTimer(m, from, value, interval)
	}
	t.Answer(0)
}

func (e *engine) createTimer(c *call, key timerKey) {
	t, m := c.thread, &timer{clock: c.Int(1)}
	if !ptracer.TellsTime(m.clock) {
		t.Resume()
		return
	}
	if key.family == "timerfd" { // an eventfd is read and polled as a timerfd is
		t.Replace("eventfd2", 0, c.Arg(2))
		t.follow(func(result int64) {
			key.id = int(result)
			if result >= 0 {
				e.timers[key] = e.descriptorTimer(m, key)
			}
		})
		return
	}
	t.follow(func(result int64) {
		if result < 0 {
			return
		}
		const none, toThread, byTimer = 1, 4, -2
		key.id = t.Int(c.Arg(3))
		value, number, notify, tid := uint64(key.id), unix.SIGALRM, 0, 0
		if event := c.Arg(2); event != 0 {
			value, number, notify = t.Word(event), unix.Signal(t.Int(event+8)), t.Int(event+12)
			if notify == toThread {
				tid = t.Int(event + 16)
			}
		}
		info := signalInfo(number, byTimer)
		binary.LittleEndian.PutUint32(info[16:], uint32(key.id))
		binary.LittleEndian.PutUint64(info[24:], value)
		m.fire = func() {
			if notify != none {
				e.signal(key.process, tid, number, info)
			}
		}
		e.timers[key] = m
	})
}

func (e *engine) descriptorTimer(m *timer, key timerKey) *timer {
	borrow := func(use func(own int)) {
		for _, t := range e.threads {
			if t.Process == key.process {
				t.Borrow(key.id, use)
				return
			}
		}
	}
	m.fire = func() {
		borrow(func(own int) { _, _ = unix.Write(own, binary.LittleEndian.AppendUint64(nil, 1)) })
	}
	m.clear = func() {
		borrow(func(own int) {
			if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(own), Events: unix.POLLIN}}, 0); n > 0 {
				_, _ = unix.Read(own, make([]byte, 8))
			}
		})
	}
	return m
}

func signalInfo(number unix.Signal, code int32) (info ptracer.SignalInfo) {
	binary.LittleEndian.PutUint32(info[:], uint32(number))
	binary.LittleEndian.PutUint32(info[8:], uint32(code))
	return info
}
