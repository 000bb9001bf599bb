package gobinary

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/record"
)

func build(t testing.TB, cgo bool, flags ...string) []byte {
	t.Helper()
	dir, imports, enabled := t.TempDir(), "", "0"
	if cgo {
		imports, enabled = `import "C"`, "1"
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\n"+imports+"\nfunc main() {}\n"), 0o600))
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", "program"}, flags, []string{"main.go"})...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED="+enabled)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	program, err := os.ReadFile(filepath.Join(dir, "program"))
	require.NoError(t, err)
	return program
}

// fromDWARF reads the offsets, and the runtime's constants, as a debugger would.
func fromDWARF(t *testing.T, program []byte) (Layout, map[string]int64) {
	file, err := elf.NewFile(bytes.NewReader(program))
	require.NoError(t, err)
	data, err := file.DWARF()
	require.NoError(t, err)
	at, constants := map[string]uint16{}, map[string]int64{}
	for r := data.Reader(); ; {
		entry, err := r.Next()
		require.NoError(t, err)
		if entry == nil {
			break
		}
		name, _ := entry.Val(dwarf.AttrName).(string)
		if entry.Tag == dwarf.TagConstant {
			constants[name], _ = entry.Val(dwarf.AttrConstValue).(int64)
		} else if entry.Tag == dwarf.TagStructType && slices.Contains([]string{"runtime.g", "runtime.m", "runtime.gobuf", "runtime.p", "runtime.sudog", "runtime.timers", "runtime.timer"}, name) {
			found, err := data.Type(entry.Offset)
			require.NoError(t, err)
			for _, field := range found.(*dwarf.StructType).Field {
				at[name[len("runtime."):]+"."+field.Name] = uint16(field.ByteOffset)
			}
		}
	}
	return Layout{
		GM: at["g.m"], GGoid: at["g.goid"], GStatus: at["g.atomicstatus"], GReason: at["g.waitreason"],
		GSwitches: at["g.trackingSeq"], GSleepWhen: at["g.sleepWhen"], GSchedSP: at["g.sched"] + at["gobuf.sp"],
		MG0: at["m.g0"], MCurg: at["m.curg"], MProcid: at["m.procid"],
		MP: at["m.p"], PRunqHead: at["p.runqhead"], PRunq: at["p.runq"], PRunNext: at["p.runnext"],
		GWaiting: at["g.waiting"], SudogWaitLink: at["sudog.waitlink"], TimerWhen: at["timer.when"], TimerArg: at["timer.arg"],
		PTimers: at["p.timers"] + at["timers.heap"], PLink: at["p.link"],
	}, constants
}

func TestInspectAgreesWithDWARF(t *testing.T) {
	want, constants := fromDWARF(t, build(t, false))
	for name, c := range map[string]struct {
		cgo   bool
		flags []string
	}{
		"plain":            {},
		"stripped":         {flags: []string{"-ldflags=-s -w"}},
		"stripped PIE":     {flags: []string{"-ldflags=-s -w", "-buildmode=pie"}},
		"cgo":              {cgo: true},
		"stripped cgo PIE": {cgo: true, flags: []string{"-ldflags=-s -w", "-buildmode=pie"}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.cgo && testing.Short() {
				t.Skip("this case needs a C compiler")
			}
			got, err := Inspect(bytes.NewReader(build(t, c.cgo, c.flags...)))
			require.NoError(t, err)
			for reason, park := range map[string]record.Park{
				"IOWait": record.ParkNetwork, "Sleep": record.ParkSleep, "SyncMutexLock": record.ParkLock, "ChanReceive": record.ParkChannel,
				"Select": record.ParkChannel, "GCAssistWait": record.ParkGC, "Preempted": record.ParkRunnable, "FinalizerWait": record.ParkUnknown,
			} {
				require.Contains(t, constants, "runtime.waitReason"+reason)
				assert.Equal(t, park, got.Parks[constants["runtime.waitReason"+reason]], reason)
			}
			got.Parks = want.Parks
			assert.Equal(t, want, got)
		})
	}
}

func TestInspectRefuses(t *testing.T) {
	program := build(t, false, "-ldflags=-s -w")
	without := func(text string) []byte { return bytes.ReplaceAll(program, []byte(text), make([]byte, len(text))) }
	for want, files := range map[string][][]byte{
		ErrNotGo.Error(): {nil, []byte("#!/bin/sh\n"), program[:100], without("Go buildinf:")},
		"runtime.g":      {without("atomicstatus")},
		"runtime.m":      {without("procid")},
		"wait reasons":   {without("IO wait")},
	} {
		for _, file := range files {
			_, err := Inspect(bytes.NewReader(file))
			assert.ErrorContains(t, err, want)
		}
	}
}

// The input is a patch, since a whole program is too big for the fuzzer to mutate.
func FuzzInspect(f *testing.F) {
	program := build(f, false, "-ldflags=-s -w")
	huge := bytes.Repeat([]byte{0x7f}, 8)
	for at := uint32(32); at < 400; at += 32 { // the file's and the segments' headers
		f.Add(at, huge)
	}
	f.Add(uint32(bytes.Index(program, []byte("atomicstatus"))), huge)
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		patched := slices.Clone(program)
		copy(patched[int(at)%len(patched):], patch)
		layout, err := Inspect(bytes.NewReader(patched))
		if err != nil {
			require.Zero(t, layout)
		} else {
			require.Contains(t, layout.Parks, record.ParkNetwork)
		}
	})
}
