package cpython

// gilPlace says what layout.gilHolder is an offset of.
type gilPlace uint8

const (
	gilInRuntime     gilPlace = iota // the holder, in _PyRuntime
	gilByPointer                     // the pointer to the GIL, in the interpreter
	gilInInterpreter                 // the holder, in the interpreter
)

// layout has the offsets of one release, on a 64-bit machine.
type layout struct {
	main       uint64 // interpreters.main in _PyRuntime
	collecting uint64 // gc.collecting in PyInterpreterState
	gil        gilPlace
	gilHolder  uint64
	threadID   uint64 // thread_id in PyThreadState
	// isPublished is set if the process itself gave the offsets.
	isPublished bool
}

// These offsets are the same in every release that needs them.
const (
	interpreterInThread = 16 // interp in PyThreadState
	holderInGIL         = 8  // last_holder in _gil_runtime_state
	// gc.generation0 points at the first of the three generations, which lie just before it.
	collectingAfterYoungest, generationsBytes = 104, 72
)

// fixedLayouts are from the headers of each minor version that publishes no offsets. 3.9 has 3.10's.
var fixedLayouts = map[uint8]layout{
	10: {main: 40, collecting: 816, gil: gilInRuntime, gilHolder: 360, threadID: 176},
	11: {main: 48, collecting: 848, gil: gilInRuntime, gilHolder: 368, threadID: 152},
	12: {main: 48, collecting: 312, gil: gilByPointer, gilHolder: 384, threadID: 136},
}

// debugOffsets says where each minor version has some fields of _Py_DebugOffsets, with which _PyRuntime begins.
var debugOffsets = map[uint8]struct{ gc, collecting, gilHolder, threadID uint64 }{
	13: {gc: 80, collecting: 576, gilHolder: 144, threadID: 192},
	14: {gc: 88, collecting: 656, gilHolder: 152, threadID: 216},
}

// Both versions have these two fields of _Py_DebugOffsets in the same place.
const freeThreadedAt, interpretersHeadAt = 16, 40

func layoutOf(word func(address uint64) uint64, s Symbols) (layout, error) {
	if s.Runtime == 0 || s.InterpreterGet == 0 {
		return layout{}, ErrUnsupported
	}
	minor := uint8(10)
	if s.Version != 0 {
		minor = uint8(word(s.Version) >> 16)
	}
	if l, known := fixedLayouts[minor]; known {
		return l, nil
	}
	at, known := debugOffsets[minor]
	published := func(field uint64) uint64 { return word(s.Runtime + field) }
	if !known || published(freeThreadedAt) != 0 {
		return layout{}, ErrUnsupported
	}
	return layout{
		main:       published(interpretersHeadAt) + 8, // main follows head
		collecting: published(at.gc) + published(at.collecting),
		gil:        gilInInterpreter, gilHolder: published(at.gilHolder),
		threadID: published(at.threadID), isPublished: true,
	}, nil
}
