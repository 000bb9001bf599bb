// Package capture runs a program under ptrace, and records all that the program learns from the
// outside.
package capture

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// Options says what to run, and what to leave out.
type Options struct {
	Command   []string
	OmitPaths []string
	OmitPorts []int
	// MaxFile is the size of the largest file to save.
	MaxFile int64
	// EmbedAll saves the system's programs and libraries too.
	EmbedAll bool
	// Linger is how long to listen for replies that the program gave up on, once it has ended.
	Linger time.Duration
	// Warn is told, once, of each thing that a replay cannot repeat.
	Warn func(string)
}

// ErrNotStarted marks the error of a command that never ran.
var ErrNotStarted = errors.New("cannot run the command")

type capturer struct {
	Options
	tracer *ptracer.Tracer
	// began and start are the start of the recording by Go's clock and by the kernel's monotonic
	// clock. Both are one clock, and Go reads it without a syscall.
	began  time.Time
	start  time.Duration
	clocks []int64

	*spool
	stdio stdio
	files map[string]*file
	// callTime is when the call that is being handled began.
	callTime recording.Time
	sockets  sockets
	signals  *signals
	pending  map[*ptracer.Task]func(result int64)
	pseudo   map[opening]*stream
	noted    map[string]bool
	scratch  [256 << 10]byte
	streams  int
}

func newCapturer(o Options) *capturer {
	return &capturer{
		Options: o, files: map[string]*file{}, sockets: newSockets(), signals: newSignals(),
		pending: map[*ptracer.Task]func(int64){}, pseudo: map[opening]*stream{}, noted: map[string]bool{},
	}
}

// Record runs the command with this process's environment and standard streams,
// until it and all of its descendants have ended. It returns the exit status.
func Record(sink recording.Sink, o Options) (status int, err error) {
	path, err := exec.LookPath(o.Command[0])
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	dir, err := unix.Getwd()
	if err != nil {
		return 0, fmt.Errorf("cannot find the working directory: %w", err)
	}
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // a garbage collection here holds up the program too
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	r := newCapturer(o)
	header := &recording.Header{
		Arch: runtime.GOARCH, Path: path, Args: o.Command, Env: os.Environ(), Dir: dir,
		UID: os.Geteuid(), GID: os.Getegid(), Umask: unix.Umask(0),
	}
	unix.Umask(header.Umask)
	header.Groups, _ = os.Getgroups()
	r.stdio.describe(header)
	defer r.signals.listen()()
	for id := range recording.Clocks {
		header.Clocks = append(header.Clocks, int64(clock(id)))
	}
	r.began, header.Clocks[unix.CLOCK_MONOTONIC] = monotonic()
	r.start, r.clocks = time.Duration(header.Clocks[unix.CLOCK_MONOTONIC]), header.Clocks
	r.tracer, err = ptracer.Start(ptracer.Program{
		Buffer: ptracer.NewClockBuffer(header.Clocks, func(actor int, key uint32, at time.Duration) {
			r.emit(&recording.Step{Actor: actor, Key: key, Time: at - r.start, Clock: true})
		}),
		Path: path, Args: o.Command, Env: header.Env, Stdio: [3]uintptr{0, 1, 2},
		Traps: func(row *ptracer.Row) bool {
			return !slices.Contains([]ptracer.Kind{ptracer.Native, ptracer.Yield, ptracer.SetOption}, row.Kind)
		},
	})
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	defer r.tracer.Kill()
	header.PID = r.tracer.Root.ID
	r.signals.started(header.PID, true)
	stdin := header.StdinPath
	r.spool = newSpool(sink)
	r.emit(header)
	r.openStdio()
	r.save(dir, useMetadata)
	r.saveProgram(path)
	r.save(stdin, useContent)
	err = r.run()
	end := &recording.End{Time: r.now(), Status: r.tracer.Status}
	if err != nil {
		end.Incomplete = err.Error()
	}
	r.sockets.late.finish(o.Linger)
	r.emit(end)
	err = errors.Join(err, r.finish())
	if end.Incomplete != "" {
		o.Warn("the recording is incomplete: " + end.Incomplete)
	}
	return end.Status, err
}

func (r *capturer) run() error {
	for len(r.tracer.Tasks) > 0 {
		stop, err := r.tracer.Next(true)
		if err != nil {
			return err
		}
		r.handle(stop)
	}
	return nil
}

func (r *capturer) handle(stop ptracer.Stop) {
	switch t := stop.Task; stop.Cause {
	case ptracer.Entered:
		r.begin(t)
	case ptracer.Returned:
		if after := r.pending[t]; after != nil {
			delete(r.pending, t)
			after(t.Result())
		}
		r.nextWriter(t)
		t.Resume()
	case ptracer.Spawned:
		r.emit(&recording.Task{ID: stop.Child.ID, Parent: t.Actor(), Thread: !stop.Child.Leads()})
		if stop.Child.Leads() {
			r.signals.started(stop.Child.ID, false)
		}
		t.Resume()
	case ptracer.Executed:
		seed := stop.KernelSeed()
		stop.Seed(seed)
		r.emit(&recording.Answer{Asker: t.Actor(), Question: ptracer.SeedQuestion, Data: seed})
		t.Resume()
	case ptracer.Signalled:
		info := t.SignalInfo()
		r.signalled(t, stop.Signal, &info)
		t.Deliver(stop.Signal)
	case ptracer.Ended:
		delete(r.pending, t)
		r.ended(t, stop.Status)
		r.nextWriter(t)
	case ptracer.None:
	}
}

func (r *capturer) begin(t *ptracer.Task) {
	if after := r.entered(&t.Call); after != nil {
		r.pending[t] = after
		t.Follow()
	}
}

// monotonic reads Go's clock and the kernel's at one instant. It takes the closest of several
// tries, since the thread may be preempted between the two.
func monotonic() (at time.Time, ns int64) {
	best := time.Hour
	for range 20 {
		before, now, after := clock(unix.CLOCK_MONOTONIC), time.Now(), clock(unix.CLOCK_MONOTONIC)
		if after-before < best {
			best, at, ns = after-before, now, int64(before+after)/2
		}
	}
	return at, ns
}

func clock(id int) time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(int32(id), &ts)
	return time.Duration(ts.Nano())
}

func (r *capturer) now() recording.Time { return time.Since(r.began) }

func (r *capturer) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !r.noted[text] {
		r.noted[text] = true
		r.emit(&recording.Note{Text: text})
		r.Warn(text)
	}
}
