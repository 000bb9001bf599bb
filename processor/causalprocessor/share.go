package causalprocessor

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/timeline"
)

// A source that has sent no chunk for stoppedAfter has stopped, and the spans that it saw have had time to arrive.
const stoppedAfter = 45 * time.Second

// A stopped source that would have to shrink below minStoppedBytes is dropped.
const minStoppedBytes = 256 << 10

func (c *source) hasStopped(now time.Time) bool { return now.Sub(c.lastChunk) > stoppedAfter }

// share divides the timelines' memory. The running sources have all of it, and the stopped ones have what
// those do not use. The caller holds mu.
func (s *sources) share(room int, now time.Time) {
	var runningSizes, stoppedSizes [maxSources]int
	running, stopped, unused := runningSizes[:0], stoppedSizes[:0], room
	for _, c := range s.list {
		if size := c.Bytes(); c.hasStopped(now) {
			stopped = append(stopped, size)
		} else {
			running, unused = append(running, size), unused-size
		}
	}
	maxRunning, maxStopped := fairShare(room, running), fairShare(max(0, unused), stopped)
	s.list = slices.DeleteFunc(s.list, func(c *source) bool {
		return c.hasStopped(now) && maxStopped < min(minStoppedBytes, c.Bytes())
	})
	for _, c := range s.list {
		limits := timeline.Limits{Age: s.config.Timeline.MaxAge, Bytes: maxRunning}
		if c.hasStopped(now) {
			limits.Bytes = maxStopped
		}
		c.Limit(limits)
	}
}

// fairShare returns the most that any one source may hold, by max-min fairness: a source that holds less
// than an equal part keeps what it has, and the others divide the rest equally. It sorts sizes.
func fairShare(room int, sizes []int) int {
	slices.Sort(sizes)
	for len(sizes) > 1 && sizes[0] < room/len(sizes) {
		room, sizes = room-sizes[0], sizes[1:]
	}
	return room / max(1, len(sizes))
}
