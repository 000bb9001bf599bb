// Package ringstest writes records into real ring buffers as the probes would, for tests and
// simulations. It attaches nothing, and needs CAP_BPF and CAP_PERFMON.
package ringstest

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/rings"
	"github.com/underspan/underspan/internal/model/record"
)

const (
	// One run of the program writes the records in all slots. A slot has a ring's index and a record's
	// size, as 32 bits each, and then the record.
	slots, slotHeader, maxRecord = 128, 8, 504
	slotBytes                    = slotHeader + maxRecord
)

// Writer fills a set of rings. It is not safe for concurrent use.
type Writer struct {
	// Reader reads the rings.
	Reader *rings.Reader
	// Lost counts the records for which a ring had no room.
	Lost uint64

	layout       rings.Layout
	array, input *ebpf.Map
	program      *ebpf.Program
	slots        []byte
	used         int
}

// Open makes a set of rings.
func Open(layout rings.Layout) (_ *Writer, err error) {
	w := &Writer{layout: layout}
	defer func() {
		if err != nil {
			err = errors.Join(err, w.Close())
		}
	}()
	if w.array, err = ebpf.NewMap(layout.Spec()); err != nil {
		return nil, err
	}
	if w.Reader, err = rings.Open(w.array, layout); err != nil {
		return nil, err
	}
	input := ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: slots * slotBytes, MaxEntries: 1, Flags: unix.BPF_F_MMAPABLE}
	if w.input, err = ebpf.NewMap(&input); err != nil {
		return nil, err
	}
	if w.slots, err = unix.Mmap(w.input.FD(), 0, slots*slotBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return nil, err
	}
	w.program, err = ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.RawTracepoint, License: "Dual BSD/GPL", Instructions: w.instructions()})
	return w, err
}

// instructions write the slots up to the first empty one, and return how many records were lost.
func (w *Writer) instructions() asm.Instructions {
	const slot, lost = asm.R6, asm.R7
	program := asm.Instructions{asm.Mov.Imm(lost, 0)}
	for i := range uint32(slots) {
		program = append(program,
			asm.LoadMapValue(slot, w.input.FD(), i*slotBytes),
			asm.LoadMapPtr(asm.R1, w.array.FD()),
			asm.Mov.Reg(asm.R2, slot),
			asm.FnMapLookupElem.Call(),
			asm.JEq.Imm(asm.R0, 0, "done"),
			asm.Mov.Reg(asm.R1, asm.R0),
			asm.Mov.Reg(asm.R2, slot),
			asm.Add.Imm(asm.R2, slotHeader),
			asm.LoadMem(asm.R3, slot, 4, asm.Word),
			asm.JEq.Imm(asm.R3, 0, "done"),
			asm.JGT.Imm(asm.R3, maxRecord, "done"),
			asm.Mov.Imm(asm.R4, unix.BPF_RB_NO_WAKEUP),
			asm.FnRingbufOutput.Call(),
			asm.RSh.Imm(asm.R0, 63), // an error is negative
			asm.Add.Reg(lost, asm.R0),
		)
	}
	return append(program, asm.Mov.Reg(asm.R0, lost).WithSymbol("done"), asm.Return())
}

// Write queues a record for the ring of a CPU. It is in that ring after the next Flush at the latest.
func (w *Writer) Write(cpu int, r record.Record) error {
	if len(r) > maxRecord {
		return fmt.Errorf("a record has %d bytes, over the limit of %d", len(r), maxRecord)
	}
	slot := w.slots[w.used*slotBytes:]
	binary.NativeEndian.PutUint32(slot, uint32(cpu%w.layout.Count))
	binary.NativeEndian.PutUint32(slot[4:], uint32(len(r)))
	copy(slot[slotHeader:], r)
	w.used++
	if w.used < slots {
		return nil
	}
	return w.Flush()
}

// Flush writes the queued records.
func (w *Writer) Flush() error {
	if w.used < slots {
		clear(w.slots[w.used*slotBytes:][:slotHeader])
	}
	lost, err := w.program.Run(&ebpf.RunOptions{})
	w.used, w.Lost = 0, w.Lost+uint64(lost)
	return err
}

// Close frees the rings.
func (w *Writer) Close() error {
	err := errors.Join(w.program.Close(), w.input.Close(), w.array.Close())
	if w.slots != nil {
		err = errors.Join(err, unix.Munmap(w.slots))
	}
	if w.Reader != nil {
		err = errors.Join(err, w.Reader.Close())
	}
	return err
}
