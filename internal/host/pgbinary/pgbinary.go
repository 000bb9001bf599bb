// Package pgbinary finds the variables in which a PostgreSQL backend says what it is doing.
// The server exports them for its extensions, so a stripped binary names them too.
package pgbinary

import (
	"io"
	"math"

	"github.com/underspan/underspan/internal/host/elffile"
)

// Variables has each variable's distance from the start of the program's code, or 0 if the program lacks it.
type Variables struct {
	// WaitEvent points to the backend's wait event. PostgreSQL has had it since release 14.
	WaitEvent uint32
	// Written is the end of the last WAL record of the open transaction. It is 0 until that has written or locked a row.
	Written uint32
}

const waitEvent, written = "my_wait_event_info", "XactLastRecEnd"

// maxTableBytes bounds the symbol table and its names. PostgreSQL's take under 1 MiB.
const maxTableBytes = 4 << 20

// Find returns the variables of a PostgreSQL server. They are zero for any other file.
func Find(r io.ReaderAt) (found Variables) {
	o, err := elffile.Open(r)
	if err != nil {
		return found
	}
	start := o.CodeStart()
	symbols, _ := o.DynamicSymbols(maxTableBytes)
	for _, s := range symbols {
		switch {
		case s.Value < start || s.Value-start > math.MaxUint32:
		case s.Name == waitEvent:
			found.WaitEvent = uint32(s.Value - start)
		case s.Name == written:
			found.Written = uint32(s.Value - start)
		}
	}
	return found
}
