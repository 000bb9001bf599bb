package engine

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/internal/replay/sandbox"
)

type state uint8

const (
	running state = iota
	held          // stopped by the engine
	waiting       // in a call that may block; only the kernel knows whether it has
)

type thread struct {
	*ptracer.Task
	state state
	// recorded is the thread's id in the recording, or zero.
	recorded int
	// after takes the result of the call that is being followed.
	after func(result int64)
	// alarm ends a hold or a wait.
	alarm *item
	// current is the call that the thread waits in. interrupted is a call that was cut short, and
	// will be made again.
	current, interrupted *call
	// spins counts the thread's calls since it last waited or made progress.
	spins int
	burst cpuBurst
}

type engine struct {
	*recording.Recording
	plan    Plan
	box     *sandbox.Sandbox
	tracer  *ptracer.Tracer
	threads map[*ptracer.Task]*thread

	clock
	taskIDs
	network
	scripts map[int]*script
	answers answers
	files   files
	stdio   stdio
	faults  faults
	timers  map[timerKey]*timer
	// window is nil for a whole run.
	window *window
	// infos has the siginfo that the program is to see for each signal that the engine has sent.
	infos map[signalKey]ptracer.SignalInfo

	// exact is set if the plan changes nothing. onScript is set while calls are held until their
	// recorded steps: in a whole run of the recorded command, until the first fault or seeded
	// delay.
	exact, onScript bool
	divergence      string
	notes           []string
}

func newEngine(r *recording.Recording, plan Plan, box *sandbox.Sandbox) *engine {
	e := &engine{
		Recording: r, plan: plan, box: box, threads: map[*ptracer.Task]*thread{},
		taskIDs: newTaskIDs(r), network: newNetwork(r), scripts: newScripts(r.Steps), answers: newAnswers(r.Answers),
		faults: newFaults(plan.Faults), timers: map[timerKey]*timer{}, infos: map[signalKey]ptracer.SignalInfo{},
		onScript: len(plan.Command) == 0 && !r.Window,
	}
	if r.Window {
		e.window = newWindow(e.conversations, r.End.Time)
	}
	e.exact = e.onScript && len(plan.Faults) == 0 && plan.Seed == 0
	if r.End.Incomplete != "" {
		e.note("the recording is incomplete: %s", r.End.Incomplete)
	}
	for _, note := range r.Notes {
		e.note("when it was recorded, %s", note.Text)
	}
	return e
}

func (e *engine) start() (err error) {
	program := ptracer.Program{Path: e.Path, Args: e.Args, Env: e.Env, Dir: e.Dir, Traps: e.traps}
	if len(e.plan.Command) > 0 {
		program.Path, program.Args = e.plan.Command[0], e.plan.Command
	}
	program.Credential = &syscall.Credential{Uid: uint32(e.UID), Gid: uint32(e.GID)}
	for _, group := range e.Groups {
		program.Credential.Groups = append(program.Credential.Groups, uint32(group))
	}
	if err := e.restoreFiles(); err != nil {
		return err
	}
	if program.Stdio, err = e.openStdio(); err != nil {
		return err
	}
	if err := sandbox.Confine(); err != nil {
		return err
	}
	for _, signal := range e.Signals {
		e.scheduleSignal(signal)
	}
	unix.Umask(e.Umask)
	e.box.ReserveThreads(e.sparePID - 100)
	e.box.NextPID(e.PID)
	if e.tracer, err = ptracer.Start(program); err != nil {
		return err
	}
	e.adopt(e.tracer.Root, e.PID)
	for _, fd := range program.Stdio {
		unix.Close(int(fd))
	}
	return nil
}

func (e *engine) traps(row *ptracer.Row) bool {
	return row.Kind != ptracer.Native && row.Kind != ptracer.Map && row.Kind != ptracer.EpollControl || e.faults.trap(row)
}

func (e *engine) run() error {
	defer ptracer.Ticker(tick)()
	e.began = time.Now()
	for len(e.threads) > 0 && e.divergence == "" && (e.window == nil || !e.window.over) {
		stop, err := e.tracer.Next(e.busy())
		if err != nil {
			return err
		}
		if stop.Cause != ptracer.None {
			e.idleChecks = 0
			e.handle(stop)
		} else {
			e.idle()
		}
		e.chargeCPU()
	}
	return nil
}

func (e *engine) handle(stop ptracer.Stop) {
	t := e.threads[stop.Task]
	if t == nil {
		return
	}
	t.state = running
	switch stop.Cause {
	case ptracer.Entered:
		e.entered(t)
	case ptracer.Returned:
		t.alarm.cancel()
		if after := t.after; after != nil {
			t.after = nil
			after(t.Result())
		}
		t.current = nil
		t.Resume()
	case ptracer.Spawned:
		e.spawned(t, stop.Child)
	case ptracer.Executed:
		t.alarm.cancel()
		t.after, t.current, t.interrupted = nil, nil, nil
		stop.Seed(e.randomBytes(t, ptracer.SeedQuestion, 16))
		t.Resume()
	case ptracer.Signalled:
		e.signalled(t, stop.Signal)
	case ptracer.Ended:
		e.ended(t)
	case ptracer.None:
	}
}

// follow lets a call run that does not block, and passes its result to after.
func (t *thread) follow(after func(result int64)) {
	t.after = after
	t.Follow()
}

func (e *engine) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(e.notes, text) {
		e.notes = append(e.notes, text)
	}
}

// diverge ends the replay at a call, which stays unanswered.
func (e *engine) diverge(c *call, format string, args ...any) {
	e.fail("%s: %s", c, fmt.Sprintf(format, args...))
}

func (e *engine) fail(format string, args ...any) {
	if e.divergence == "" {
		e.divergence = fmt.Sprintf("at %v, %s", e.now.Round(time.Microsecond), fmt.Sprintf(format, args...))
	}
}

// checkSandbox says whether err is nil. It ends the replay if the sandbox itself fails, as when it
// runs out of descriptors.
func (e *engine) checkSandbox(what string, err error) bool {
	if err != nil {
		e.fail("the sandbox failed: %v", os.NewSyscallError(what, err))
	}
	return err == nil
}

func (e *engine) result() Result {
	r := Result{
		Before:   Outcome{e.End.Status, e.End.Time, e.Output("stdout"), e.Output("stderr")},
		After:    Outcome{e.tracer.Status, e.now, e.stdio.written[1], e.stdio.written[2]},
		Requests: e.requests(), Window: e.Window,
	}
	if e.exact && e.divergence == "" {
		e.checkOutcome(r.Before, r.After)
	}
	for _, f := range e.faults {
		if !f.triggered {
			e.note("%v changed nothing: %d calls or answers matched it", f.Fault, f.matched)
		}
	}
	r.Divergence, r.Notes = e.divergence, e.notes
	return r
}
