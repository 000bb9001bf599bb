package top

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/openwait"
	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/kernel/rings"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	minBufferBytes = 16 << 20
	timelineBytes  = 256 << 20
	drainEvery     = 20 * time.Millisecond
	// lookBack is how much of the timeline is kept from before a frame: a wait that ends in the frame may begin earlier.
	lookBack = 5 * time.Second
)

// Watch is a set of probes, and what they have recorded.
type Watch struct {
	probes   *probe.Probes
	timeline *timeline.Timeline
	threads  threadSet
	exited   map[record.TID]bool
	pids     []uint32
	interval time.Duration

	// lasting holds the problems that every frame repeats, and warnings come from the probes' goroutines.
	lasting  []openwait.Problem
	warnings chan error

	sequence, lost, unwatched uint64
	wallOffset                time.Duration
	// from is where the next frame begins, and now the time of the last drain.
	from, now record.Time
}

// Open starts watching some processes and their descendants; with none, the node.
// The caller closes the Watch.
func Open(pids []uint32, interval time.Duration) (*Watch, error) {
	for _, pid := range pids {
		if err := checkTarget(pid); err != nil {
			return nil, err
		}
	}
	w := &Watch{threads: threadSet{}, exited: map[record.TID]bool{}, pids: pids, interval: interval, warnings: make(chan error, 1)}
	w.timeline = timeline.New(timeline.Source{Arch: runtime.GOARCH}, timeline.Limits{Age: interval + lookBack, Bytes: timelineBytes})
	var err error
	w.probes, err = probe.Open(probe.Options{
		Targets: probe.Targets{Node: len(pids) == 0, PIDs: pids}, Groups: probe.Optional, BufferBytes: max(minBufferBytes, rings.DefaultBytes(rings.OnlineCPUs())),
		Warn: func(err error) {
			select {
			case w.warnings <- err:
			default:
			}
		},
	})
	if err != nil {
		return nil, fmt.Errorf("no kernel probes: %w", err)
	}
	w.lasting = missingGroups(w.probes.Statuses)
	if len(pids) == 0 && !probe.SeesWholeNode() {
		w.lasting = append(w.lasting, openwait.Problem{Cause: "only this PID namespace is watched", Fix: "run on the host, or set hostPID"})
	}
	if err := w.drain(); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	w.from = w.now
	return w, nil
}

func checkTarget(pid uint32) error {
	status, err := proc.Node{}.Status(record.TID(pid))
	switch {
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("there is no process with pid %d", pid)
	case err != nil:
		return fmt.Errorf("pid %d: %w", pid, err)
	case uint32(status.PID) != pid:
		return fmt.Errorf("%d is a thread: give its process, --pid %d", pid, status.PID)
	case int(pid) == os.Getpid():
		return fmt.Errorf("pid %d is this command, which cannot watch itself", pid)
	}
	return nil
}

func missingGroups(statuses []probe.Status) (problems []openwait.Problem) {
	for _, s := range statuses {
		if s.Err != nil {
			problems = append(problems, openwait.Problem{
				Cause: fmt.Sprintf("the %s probes did not load (%v), which give %s", s.Group.Name, s.Err, s.Group.Gives),
				Fix:   probe.NeedsKernel,
			})
		}
	}
	return problems
}

// Close detaches the probes.
func (w *Watch) Close() error { return w.probes.Close() }

// Gone reports whether the targets, and all of their descendants, had exited by the
// last frame.
func (w *Watch) Gone() bool { return len(w.pids) > 0 && len(w.threads) == 0 }

func (w *Watch) drain() error {
	var corrupt error
	drained, err := w.probes.Drain(func(c timeline.Chunk) {
		w.sequence++
		c.Sequence = w.sequence
		w.now, w.wallOffset = c.Read, c.WallOffset
		w.threads.read(c.Records, w.exited)
		corrupt = errors.Join(corrupt, w.timeline.Add(c))
	})
	w.lost, w.unwatched = w.lost+drained.Lost, w.unwatched+drained.Unwatched
	return errors.Join(err, corrupt)
}

// Next returns the next frame, when its interval is over or the targets are gone.
// If the context ends first, so does Next, with the context's error.
func (w *Watch) Next(ctx context.Context) (*Frame, error) {
	for end := w.from.Add(w.interval); ; {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(min(drainEvery, end.Sub(w.now))):
		}
		if err := w.drain(); err != nil {
			return nil, err
		}
		if w.now >= end || len(w.pids) > 0 && len(w.exited) >= len(w.threads) && len(w.threads.without(w.exited)) == 0 {
			return w.cut()
		}
	}
}

// cut ends the frame at the last drain. A wait that was open then is either still
// listed as open afterwards, or has its record in the next drain.
func (w *Watch) cut() (*Frame, error) {
	during := timeline.Interval{From: w.from, To: w.now}
	open, err := w.probes.OpenWaits()
	for pause := time.Duration(0); err == nil && w.timeline.Covered().To < during.To; pause = time.Millisecond {
		time.Sleep(pause) // until a tick has cut the runs that were going on
		err = w.drain()
	}
	if err != nil {
		return nil, err
	}
	w.threads.reconcile(proc.Node{}, open, w.exited)
	live := w.threads.without(w.exited)
	found := openwait.Examine(proc.Node{}, openwait.Snapshot{Timeline: w.timeline, Threads: live, Open: open, Relist: w.probes.OpenWaits})

	frame := newFrame(w.timeline, during, w.threads, found)
	frame.End, frame.Lost = time.Unix(0, int64(during.To.Add(w.wallOffset))), w.lost
	frame.Problems = slices.Concat(w.problems(during), frame.Problems, w.lasting)
	w.from, w.threads, w.lost = during.To, live, 0
	clear(w.exited)
	return frame, nil
}

func (w *Watch) problems(during timeline.Interval) (problems []openwait.Problem) {
	add := func(cause, fix string) { problems = append(problems, openwait.Problem{Cause: cause, Fix: fix}) }
	if w.lost > 0 {
		add(fmt.Sprintf("%d kernel records were lost, and their time is unattributed", w.lost), "watch fewer processes, and keep this command from being held up")
	}
	if w.unwatched > 0 {
		add(fmt.Sprintf("%d threads are not watched: the kernel had no memory for them", w.unwatched), "free some, and start again")
	}
	if w.timeline.Held().Detailed < w.timeline.Covered().To.Sub(during.From) {
		add("the interval's first records no longer fit in memory, and some of their time is summed or unattributed", "use a shorter --interval")
	}
	select {
	case err := <-w.warnings:
		add(err.Error(), "see `underspan doctor`")
	default:
	}
	return problems
}
