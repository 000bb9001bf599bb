package proc

import (
	"strconv"
	"strings"

	"github.com/underspan/underspan/internal/model/record"
)

// Lock is a lock on a file, or a request for one.
type Lock struct {
	// Kind is FLOCK, POSIX or OFDLCK, or that of a lease.
	Kind string
	// PID asked for the lock, and is 0 for an OFD lock. A flock belongs to the open file,
	// so it can outlive that process.
	PID    record.PID
	Device string
	Inode  uint64
	Range  [2]string
}

// Conflict is a request, and the lock behind which it is queued.
type Conflict struct{ Wanted, Held Lock }

// Conflicts lists the requests for file locks that are blocked.
func (Node) Conflicts() ([]Conflict, error) {
	text, err := read("/proc/locks")
	return parseConflicts(text), err
}

// parseConflicts relies on each lock's requests following it, under its number:
//
//	1: FLOCK  ADVISORY  WRITE 4211 fe:00:131 0 EOF
//	1: -> FLOCK  ADVISORY  WRITE 4212 fe:00:131 0 EOF
func parseConflicts(text string) (conflicts []Conflict) {
	var number string
	var held Lock
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		if fields[1] != "->" {
			if lock, ok := parseLock(fields[1:]); ok {
				number, held = fields[0], lock
			}
		} else if wanted, ok := parseLock(fields[2:]); ok && fields[0] == number {
			conflicts = append(conflicts, Conflict{wanted, held})
		}
	}
	return conflicts
}

func parseLock(fields []string) (Lock, bool) {
	if len(fields) != 7 {
		return Lock{}, false
	}
	cut := strings.LastIndexByte(fields[4], ':')
	inode, err := strconv.ParseUint(fields[4][cut+1:], 10, 64)
	if cut < 0 || err != nil {
		return Lock{}, false
	}
	return Lock{fields[0], record.PID(id(fields[3])), fields[4][:cut], inode, [2]string(fields[5:])}, true
}
