// Package cpython finds the state of the garbage collector in a running CPython, from 3.9 to 3.14.
// It needs only the symbols that CPython exports for its extensions, which a stripped binary has too.
package cpython

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/underspan/underspan/internal/host/elffile"
)

// maxTableBytes bounds a symbol table and its names. CPython's take under 100 KiB.
const maxTableBytes = 4 << 20

// IsLinked reports whether a program has CPython in it, or calls libpython to start one.
func IsLinked(r io.ReaderAt) bool {
	o, err := elffile.Open(r)
	if err != nil {
		return false
	}
	symbols, _ := o.DynamicSymbols(maxTableBytes)
	for _, s := range symbols {
		switch s.Name {
		case "Py_BytesMain", "Py_Main", "Py_Initialize", "Py_InitializeEx", "Py_InitializeFromConfig":
			return true
		}
	}
	return false
}

// Interpreter has addresses in a process's main interpreter.
type Interpreter struct {
	// Collecting is the address of an int that is not 0 during a collection.
	Collecting uint64
	// GILHolder is the address of the pointer to the thread state that last took the GIL. An int follows
	// that pointer, which is 1 while the GIL is held.
	GILHolder uint64
	// ThreadID is the offset in a thread state of what pthread_self returns.
	ThreadID uint64
}

// Symbols has the addresses in a process of what its CPython exports, and 0 for what it does not.
type Symbols struct {
	// Runtime is _PyRuntime. Version is Py_Version, from 3.11. InterpreterGet is PyInterpreterState_Get, from 3.9.
	Runtime, Version, InterpreterGet uint64
}

var (
	// ErrUnsupported is the answer for another release, and for a build without the GIL.
	ErrUnsupported = errors.New("no CPython from 3.9 to 3.14 with the GIL")
	// ErrUnsettled means that the memory does not hold a running interpreter. It may be starting.
	ErrUnsettled = errors.New("the interpreter was not found")
)

// Find reads a process's memory. It follows a fixed number of pointers, and checks the result against
// the pointers that lead back.
func Find(memory io.ReaderAt, s Symbols) (Interpreter, error) {
	word := func(address uint64) uint64 {
		var b [8]byte
		_, _ = memory.ReadAt(b[:], int64(address)) // 0 fails the checks below
		return binary.LittleEndian.Uint64(b[:])
	}
	l, err := layoutOf(word, s)
	if err != nil {
		return Interpreter{}, err
	}
	main := word(s.Runtime + l.main)
	found := Interpreter{Collecting: main + l.collecting, GILHolder: s.Runtime + l.gilHolder, ThreadID: l.threadID}
	switch l.gil {
	case gilInInterpreter:
		found.GILHolder = main + l.gilHolder
	case gilByPointer:
		found.GILHolder = word(main+l.gilHolder) + holderInGIL
	case gilInRuntime:
	}
	if main == 0 || word(word(found.GILHolder)+interpreterInThread) != main {
		return Interpreter{}, ErrUnsettled
	}
	if youngest := found.Collecting - collectingAfterYoungest; !l.isPublished && word(youngest) != youngest-generationsBytes {
		return Interpreter{}, ErrUnsettled
	}
	return found, nil
}
