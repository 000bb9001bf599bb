package lane

import (
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// RunsTasks reports whether the probes have seen tasks, such as goroutines or virtual threads, on a thread.
func RunsTasks(thread *timeline.Thread) bool { return thread.Sightings().Len() > 0 }

// TasksOn appends the task that a thread was running at a moment, or those at both ends of a stretch between two looks at the thread.
func TasksOn(list []Actor, thread *timeline.Thread, at record.Time) []Actor {
	seen := thread.Sightings()
	sighting := func(i int) record.Sighting { return record.Sighting{Record: seen.At(i)} }
	add := func(s record.Sighting) { list = append(list, Actor{Thread: thread, Task: Task(s.Goroutine())}) }
	switch i := seen.Search(at); {
	case i < seen.Len() && seen.At(i).Start() <= at:
		for end := seen.Time(i); i < seen.Len() && seen.Time(i) == end; i++ {
			if !sighting(i).Prompt() {
				add(sighting(i))
			}
		}
	case i < seen.Len():
		if s := sighting(i); (s.Event() == record.Left || s.Event() == record.Stays) && !seen.IsCut(i) {
			add(s)
		}
	case i > 0:
		if s := sighting(i - 1); s.Event() == record.Arrived || s.Event() == record.Stays {
			add(s)
		}
	}
	return list
}

// Caller returns the actor that made a socket call or an accept: its thread, or the task that the thread was running. That
// is nobody if the task is not known. A task's arrival on a thread is recorded before a call, or with the same time.
func Caller(thread *timeline.Thread, call record.Record) Actor {
	if thread == nil || !RunsTasks(thread) {
		return Actor{Thread: thread}
	}
	seen := thread.Sightings()
	for i := seen.Search(call.End()+1) - 1; i >= 0 && !seen.IsCut(i+1); i-- {
		if s := (record.Sighting{Record: seen.At(i)}); s.Event() != record.Left {
			return Actor{Thread: thread, Task: Task(s.Goroutine())}
		} else if i == 0 || seen.Time(i-1) != seen.Time(i) {
			break
		}
	}
	return Actor{}
}
