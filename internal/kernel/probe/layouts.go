package probe

import (
	"errors"
	"os"

	"github.com/underspan/underspan/internal/host/cpython"
	"github.com/underspan/underspan/internal/host/gobinary"
	"github.com/underspan/underspan/internal/host/pgbinary"
	"github.com/underspan/underspan/internal/host/v8binary"
)

// layoutOf finds in a program's file what the probes need to read its runtime's memory:
// struct runtime_layout of bpf/state.h. A program with no such runtime gets the zero layout.
func layoutOf(file *os.File) (layout probesRuntimeLayout, err error) {
	found, err := gobinary.Inspect(file)
	if !errors.Is(err, gobinary.ErrNotGo) {
		layout.setGo(found)
		return layout, err
	}
	if cpython.IsLinked(file) {
		layout.IsPython = 1
	}
	for i, f := range v8binary.GCEntries(file) {
		layout.V8.GcEntries[i].Offset, layout.V8.GcEntries[i].Size = f.Offset, f.Size
	}
	postgres := pgbinary.Find(file)
	layout.Postgres.WaitEvent, layout.Postgres.Written = postgres.WaitEvent, postgres.Written
	return layout, nil
}

func (layout *probesRuntimeLayout) setGo(l gobinary.Layout) {
	k := &layout.Go
	k.IsGo = 1
	k.G_m, k.G_goid, k.G_status, k.G_reason = l.GM, l.GGoid, l.GStatus, l.GReason
	k.G_switches, k.G_sleepWhen, k.G_schedSp, k.G_waiting = l.GSwitches, l.GSleepWhen, l.GSchedSP, l.GWaiting
	k.M_g0, k.M_curg, k.M_procid, k.M_p = l.MG0, l.MCurg, l.MProcid, l.MP
	k.P_runqhead, k.P_runq, k.P_runnext = l.PRunqHead, l.PRunq, l.PRunNext
	k.SudogWaitlink, k.TimerWhen, k.TimerArg = l.SudogWaitLink, l.TimerWhen, l.TimerArg
	k.P_timers, k.P_link = l.PTimers, l.PLink
	if l.CountsSyscalls {
		k.CountsSyscalls = 1
	}
	for i, park := range l.Parks {
		k.Parks[i] = uint8(park)
	}
}
