package engine

import (
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

type childKey struct {
	parent int
	thread bool
}

// taskIDs gives each task the id that it was recorded with. The nth child that an actor starts gets
// the id of the nth child that it started in the recording.
type taskIDs struct {
	children map[childKey][]int
	// processOf maps a recorded task, and processes maps a live process, to the id of the recorded
	// process.
	processOf map[int]int
	processes map[*ptracer.Process]int
	exiting   map[*ptracer.Process]bool
	// cloning has the clone that is running, and then the clones that wait for it. They run one at
	// a time, since the kernel can be asked only for the very next id.
	cloning  []*call
	wantedID int
	sparePID int
}

func newTaskIDs(r *recording.Recording) taskIDs {
	f := taskIDs{
		children: map[childKey][]int{}, processOf: map[int]int{r.PID: r.PID},
		processes: map[*ptracer.Process]int{}, exiting: map[*ptracer.Process]bool{},
	}
	for _, task := range r.Tasks {
		key := childKey{task.Parent, task.Thread}
		f.children[key], f.processOf[task.ID] = append(f.children[key], task.ID), task.ID
		if task.Thread {
			f.processOf[task.ID] = f.processOf[task.Parent]
		}
	}
	f.sparePID = 1000
	if r.PID < 16000 {
		f.sparePID = r.PID + 8000
	}
	return f
}

func (e *engine) actor(t *thread) int {
	if t.Process.IsGo() {
		return e.processes[t.Process]
	}
	return t.recorded
}

func (e *engine) adopt(task *ptracer.Task, recorded int) {
	e.threads[task] = &thread{Task: task, recorded: recorded}
	if task.Leads() {
		e.processes[task.Process] = recorded
		if recorded != 0 && recorded != task.ID {
			e.note("process %d has the id %d here", recorded, task.ID)
		}
	}
	e.sparePID = 1000 + (e.sparePID-990)%30000
	e.box.NextPID(e.sparePID)
}

func (e *engine) clone(c *call) {
	e.cloning = append(e.cloning, c)
	if len(e.cloning) == 1 {
		e.nextClone()
	} else {
		c.thread.state = held
	}
}

func (e *engine) nextClone() {
	c := e.cloning[0]
	t := c.thread
	e.wantedID = 0
	if len(e.children[childKey{e.actor(t), c.MakesThread()}]) > 0 {
		e.wantedID = e.children[childKey{e.actor(t), c.MakesThread()}][0]
		e.box.NextPID(e.wantedID)
	}
	t.state = running
	t.follow(func(int64) { e.cloned(t) })
}

func (e *engine) cloned(t *thread) {
	for i, c := range e.cloning {
		if c.thread == t {
			e.cloning = append(e.cloning[:i], e.cloning[i+1:]...)
			if i == 0 && len(e.cloning) > 0 {
				e.nextClone()
			}
			return
		}
	}
}

func (e *engine) spawned(t *thread, child *ptracer.Task) {
	if key := (childKey{e.actor(t), !child.Leads()}); e.wantedID != 0 && len(e.children[key]) > 0 {
		e.children[key] = e.children[key][1:]
	}
	e.adopt(child, e.wantedID)
	if len(e.cloning) > 0 && e.cloning[0].Suspends() {
		t.current, t.state = e.cloning[0], waiting
	}
	e.cloned(t)
	t.Resume()
}

// markExiting keeps the clock still until a process that is exiting has gone.
func (e *engine) markExiting(p *ptracer.Process) {
	e.exiting[p] = true
	for _, t := range e.threads {
		if t.Process == p {
			t.alarm.cancel()
			t.state = running
		}
	}
}

func (e *engine) ended(t *thread) {
	t.alarm.cancel()
	delete(e.threads, t.Task)
	e.cloned(t)
	if t.Leads() {
		delete(e.processes, t.Process)
		delete(e.exiting, t.Process)
		for key := range e.timers {
			if key.process == t.Process {
				e.dropTimer(key)
			}
		}
	}
}

func (e *engine) kill(c *call) {
	if e.answer(c, true) { // the signal went to a process outside the program
		return
	}
	c.thread.follow(func(result int64) {
		for p := range e.processes {
			if result == 0 && p.ID == c.Int(1) && unix.Signal(c.Int(2)) == unix.SIGKILL {
				e.markExiting(p)
			}
		}
	})
}
