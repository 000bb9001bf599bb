// Package engine runs a program against a recording, in a sandbox and in virtual time.
//
// The kernel still does most of the work. Recorded files are put back, and file calls run. Each
// socket is swapped for a Unix socket whose other end the engine holds, and recorded bytes are
// written there when they are due, so reads and polls run too. What the engine takes over is time:
// every timeout is removed from its call and kept on an agenda, and the clock jumps to the next
// item only when every thread is blocked.
//
// That is enough for any program to face the same world. To make the recorded program see the very
// same times, each of its calls is also held until the time of its step in the recording, which
// puts the threads in their recorded order without requiring it of them. Steps are dropped once a
// fault has triggered.
package engine

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/fault"
	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/internal/replay/sandbox"
)

// InsideCommand is the argument on which the running executable must call Inside.
const InsideCommand = "replay-sandbox"

// Plan says how a replay is to differ from its recording.
type Plan struct {
	// Command runs in place of the recorded one, if it is set.
	Command []string
	Faults  []fault.Fault
	// Live has globs of the files to take from this machine.
	Live []string
	// Unchecked has the peers, as HOST:PORT, that may be sent anything.
	Unchecked []string
	// Seed, unless it is zero, picks a delay of up to Jitter for each answer.
	Seed   uint64
	Jitter time.Duration
	// Paced keeps virtual time from running ahead of real time.
	Paced bool
	// Requests chooses among the requests of a flight recorder's window.
	Requests Selection
}

// Outcome is the exit status, duration and output of a run.
type Outcome struct {
	Status   int
	Duration time.Duration
	// Stderr is empty if the recorded program's two streams were one file.
	Stdout, Stderr []byte
}

// Result compares a replay with its recording.
type Result struct {
	Before, After Outcome
	Requests      []Request
	// Divergence is empty if the recording answered all that was asked.
	Divergence string
	Notes      []string
	// Window is set if the recording is a flight recorder's window, which has no output or status
	// to compare.
	Window bool
}

type report struct {
	Result
	Error string
}

// Run replays a recording in a new process. It needs root.
func Run(ctx context.Context, file io.Reader, plan Plan, stdout, stderr io.Writer) (*Result, error) {
	if err := errors.Join(ptracer.Supported(), plan.locate()); err != nil {
		return nil, err
	}
	var head bytes.Buffer
	if err := gob.NewEncoder(&head).Encode(plan); err != nil {
		return nil, err
	}
	results, resultsEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer results.Close()
	inside := exec.CommandContext(ctx, "/proc/self/exe", InsideCommand)
	inside.Stdin, inside.Stdout, inside.Stderr = io.MultiReader(&head, file), stdout, stderr
	inside.ExtraFiles, inside.SysProcAttr = []*os.File{resultsEnd}, sandbox.Attributes()
	runtime.LockOSThread() // the sandbox dies with the thread that starts it
	defer runtime.UnlockOSThread()
	err = inside.Start()
	resultsEnd.Close()
	if errors.Is(err, unix.EPERM) {
		return nil, fmt.Errorf("a replay needs root for its sandbox: %w", err)
	} else if err != nil {
		return nil, err
	}
	var r report
	err = gob.NewDecoder(results).Decode(&r)
	if waited := inside.Wait(); err != nil || waited != nil {
		return nil, fmt.Errorf("the sandbox failed: %w", errors.Join(waited, err))
	}
	if r.Error != "" {
		return nil, errors.New(r.Error)
	}
	return &r.Result, nil
}

// Inside is the part of Run that runs in the sandbox. It reads the plan and the recording from
// standard input, and writes the result to descriptor 3.
func Inside() error {
	if os.Getpid() != 1 {
		return errors.New("only `replay` runs this command")
	}
	_ = unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC)
	// The program may signal its process group, which this process is in.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGABRT)
	var r report
	if err := r.fill(bufio.NewReader(os.Stdin)); err != nil {
		r.Error = err.Error()
	}
	return gob.NewEncoder(os.NewFile(3, "results")).Encode(r)
}

func (r *report) fill(in io.Reader) error {
	var plan Plan
	if err := gob.NewDecoder(in).Decode(&plan); err != nil {
		return err
	}
	recorded, err := recording.Read(in)
	if err != nil {
		return err
	}
	if recorded.Arch != runtime.GOARCH {
		return fmt.Errorf("the recording is from %q, and this machine is %s", recorded.Arch, runtime.GOARCH)
	}
	if err := plan.Requests.cut(recorded); err != nil {
		return err
	}
	runtime.LockOSThread()
	box, err := sandbox.Enter()
	if err != nil {
		return err
	}
	e := newEngine(recorded, plan, box)
	if err := e.start(); err != nil {
		return err
	}
	if err := e.run(); err != nil {
		return err
	}
	r.Result = e.result()
	return nil
}
