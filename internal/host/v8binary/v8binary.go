// Package v8binary finds the garbage collector in a program that has V8 linked in.
// Node exports V8's functions for its add-ons, so a stripped binary names them too.
package v8binary

import (
	"io"
	"math"
	"strings"

	"github.com/underspan/underspan/internal/host/elffile"
)

// Function is a stretch of code, counted from the start of the program's code.
type Function struct{ Offset, Size uint32 }

// Every pause for garbage collection has one of these functions on its stack. Only the start of
// each mangled name is given, because the parameters vary by release.
var entries = [2]string{"_ZN2v88internal4Heap14CollectGarbageE", "_ZN2v88internal18IncrementalMarking4StepE"}

// maxTableBytes bounds the symbol table and its names. Node's take about 3 MiB.
const maxTableBytes = 32 << 20

// GCEntries returns the functions by which V8 collects garbage. They are zero for
// any other file.
func GCEntries(r io.ReaderAt) (found [len(entries)]Function) {
	o, err := elffile.Open(r)
	if err != nil {
		return found
	}
	start := o.CodeStart()
	symbols, _ := o.DynamicSymbols(maxTableBytes)
	for _, s := range symbols {
		for i, name := range entries {
			if strings.HasPrefix(s.Name, name) && s.Value >= start && s.Value-start < math.MaxUint32 && uint32(s.Size) > found[i].Size {
				found[i] = Function{uint32(s.Value - start), uint32(s.Size)}
			}
		}
	}
	return found
}
