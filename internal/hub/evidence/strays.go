package evidence

import (
	"github.com/underspan/underspan/internal/model/timeline"
)

// Survey has every open locker pick its events from the chunk that a timeline has just taken.
func Survey(t *timeline.Timeline, c timeline.Chunk) {
	for _, l := range open() {
		if l.survey.Slow == 0 && len(l.survey.PIDs)+len(l.survey.Names)+len(l.survey.Cgroups) == 0 {
			continue
		}
		l.mu.Lock()
		most := max(0, l.strayRoom)
		l.mu.Unlock()
		file := &File{Host: c.Source.Host, WallOffset: c.WallOffset}
		if file.Events, file.Omitted = l.survey.Pick(t, c.Records, most); len(file.Events)+file.Omitted == 0 {
			continue
		}
		l.mu.Lock()
		if l.omitted += file.Omitted; l.strayRoom > 0 {
			l.strays, l.strayRoom = append(l.strays, file), l.strayRoom-file.cost()
		} else {
			l.omitted += len(file.Events)
		}
		l.mu.Unlock()
		select {
		case l.arrived <- struct{}{}:
		default:
		}
	}
}

// Arrived has a value when there may be strays to take.
func (l *Locker) Arrived() <-chan struct{} { return l.arrived }

// TakeStrays removes the events that belong to no span and returns them, with the
// number that were left out since the last call.
func (l *Locker) TakeStrays() (files []*File, omitted int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	files, omitted, l.strays, l.omitted = l.strays, l.omitted, nil, 0
	for _, file := range files {
		l.strayRoom += file.cost()
	}
	return files, omitted
}
