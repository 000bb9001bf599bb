// Package gostats reads the garbage collector's and the scheduler's own counts from the memory of
// a running Go program, which costs the program nothing.
//
// A stripped binary does not name its variables, but it does name its functions. So each
// variable is found among the addresses that a few of the runtime's functions refer to,
// by how those lie to each other. A variable is not read unless exactly one address fits.
package gostats

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/underspan/underspan/internal/host/elffile"
)

const (
	// The runtime keeps so many pauses, and then as many times at which they ended.
	keptPauses = 256
	// The offsets of pause_ns, pause_end and numgc from memstats.pause_total_ns.
	toPauses, toEnds, toCycles = 8, 8 + 8*keptPauses, 8 + 16*keptPauses

	maxFunctionBytes = 64 << 10
	maxCandidates    = 32
)

// Layout says where one binary has the counts.
type Layout struct {
	code      uint64   // where its code begins
	paused    uint64   // memstats.pause_total_ns
	allocated uint64   // gcController.totalAlloc
	lists     []uint64 // one of them is allgs, which only a running program shows
}

// Locate finds the counts in a Go binary.
func Locate(r io.ReaderAt) (*Layout, error) {
	o, err := elffile.Open(r)
	if err != nil {
		return nil, err
	}
	functions, err := o.GoFunctions()
	if err != nil {
		return nil, fmt.Errorf("its Go function table: %w", err)
	}
	in := func(name string) addresses {
		i := slices.IndexFunc(functions, func(f elffile.Function) bool { return f.Name == name })
		if i < 0 {
			return nil
		}
		code, _ := o.Read(functions[i].Address, min(functions[i].Size, maxFunctionBytes))
		return referred(o.Machine, code, functions[i].Address)
	}
	ending, large, refill, sweep := in("runtime.gcMarkTermination"), in("runtime.(*mcache).allocLarge"), in("runtime.(*mcache).refill"), in("runtime.(*sweepLocked).sweep")
	l := &Layout{
		code:   o.CodeStart(),
		paused: ending.only(func(a uint64) bool { return ending[a+toPauses] && ending[a+toEnds] && ending[a+toCycles] }),
		// totalFree follows totalAlloc.
		allocated: large.only(func(a uint64) bool { return refill[a] && sweep[a+8] && !sweep[a] && !large[a+8] }),
		lists:     slices.Sorted(maps.Keys(in("runtime.allgadd"))),
	}
	if l.paused == 0 || l.allocated == 0 || len(l.lists) == 0 || len(l.lists) > maxCandidates {
		return nil, errors.New("its runtime does not keep its counts as Go 1.22 to 1.27 do")
	}
	return l, nil
}
