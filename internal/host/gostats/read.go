package gostats

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/proc"
)

const (
	// maxSampled is how many goroutines are looked at. The counts of more are estimates.
	maxSampled    = 4096
	maxGoroutines = 1 << 26

	statusRunnable, statusDead, statusSpare, statusScanned = 1, 6, 11, 0x1000
)

// Process is a running program.
type Process struct {
	*Layout
	PID int
	// Code is the address at which its code begins, and GStatus where a g has its status.
	Code, GStatus uint64
}

// Heap is what the garbage collector has done since the program began.
type Heap struct {
	Allocated uint64
	Cycles    uint32
	Paused    time.Duration
	pauses    [keptPauses]uint64
}

// Pauses returns the pause of each cycle that came after the first after cycles, as far as the runtime still has them.
func (h *Heap) Pauses(after uint32) (pauses []time.Duration) {
	for back := min(h.Cycles-after, keptPauses); back > 0; back-- {
		pauses = append(pauses, time.Duration(h.pauses[(h.Cycles-back)%keptPauses]))
	}
	return pauses
}

func (p Process) at(address uint64) uint64 { return address - p.code + p.Code }

// gather fills some words, with an equal number from each address.
func (p Process) gather(into []uint64, from ...uint64) error {
	return proc.Memory(p.PID).Gather(into, from...)
}

// Heap reads the garbage collector's counts.
func (p Process) Heap() (*Heap, error) {
	var words [toCycles/8 + 1]uint64
	var allocated [1]uint64
	if err := errors.Join(p.gather(words[:], p.at(p.paused)), p.gather(allocated[:], p.at(p.allocated))); err != nil {
		return nil, err
	}
	return &Heap{allocated[0], uint32(words[toCycles/8]), time.Duration(words[0]), [keptPauses]uint64(words[toPauses/8:])}, nil
}

// Goroutines counts the live goroutines, and those among them that wait for a processor.
func (p Process) Goroutines() (live, runnable int, err error) {
	list, length, err := p.goroutineList()
	if err != nil {
		return 0, 0, err
	}
	gs := make([]uint64, min(length, maxSampled))
	if length <= maxSampled {
		err = p.gather(gs, list)
	} else {
		// Take one from each equal part of the list, at a pseudo-random place, so that a
		// pattern in the list cannot bias the sample.
		for i := range uint64(maxSampled) {
			from, to := i*length/maxSampled, (i+1)*length/maxSampled
			gs[i] = list + 8*(from+(i*0x9e3779b97f4a7c15>>40)*(to-from)>>24)
		}
		err = p.gather(gs, slices.Clone(gs)...)
	}
	for i := range gs {
		gs[i] += p.GStatus
	}
	statuses := make([]uint64, len(gs))
	if err := errors.Join(err, p.gather(statuses, gs...)); err != nil {
		return 0, 0, err
	}
	for _, word := range statuses {
		switch uint32(word) &^ statusScanned {
		case statusDead, statusSpare:
		case statusRunnable:
			live, runnable = live+1, runnable+1
		default:
			live++
		}
	}
	return live * int(length) / len(gs), runnable * int(length) / len(gs), nil
}

// goroutineList finds the slice whose first element is goroutine 1. A g's id follows its status.
func (p Process) goroutineList() (list, length uint64, err error) {
	for _, candidate := range p.lists {
		var slice [3]uint64
		var first, id [1]uint64
		if err := p.gather(slice[:], p.at(candidate)); errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EPERM) {
			return 0, 0, err
		}
		if slice[1] > 0 && slice[1] <= slice[2] && slice[2] <= maxGoroutines &&
			p.gather(first[:], slice[0]) == nil && p.gather(id[:], first[0]+p.GStatus+8) == nil && id[0] == 1 {
			return slice[0], slice[1], nil
		}
	}
	return 0, 0, errors.New("its list of goroutines was not found")
}
