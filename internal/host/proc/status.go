package proc

import (
	"errors"
	"strconv"
	"strings"

	"github.com/underspan/underspan/internal/model/record"
)

// Status says who a thread is.
type Status struct {
	Name        string
	PID, Parent record.PID
	// Tracer is the thread that traces it, or 0.
	Tracer record.TID
	// State is the letter that ps shows.
	State byte
	// IDs are the thread's id in each PID namespace, from ours down to its own.
	// There is at least one.
	IDs []uint32
	// ShadowStack is set if the CPU keeps its own copy of the thread's return addresses.
	ShadowStack bool
}

// Exited reports whether the thread only waits to be reaped.
func (s Status) Exited() bool { return s.State == 'Z' || s.State == 'X' }

// Status reads a thread's status file.
func (Node) Status(tid record.TID) (Status, error) {
	text, err := read(path(tid, "status"))
	if err != nil {
		return Status{}, err
	}
	return parseStatus(text)
}

// The kernel escapes only line feeds and backslashes in a name.
var unescapeName = strings.NewReplacer(`\n`, "\n", `\\`, `\`)

func parseStatus(text string) (s Status, err error) {
	for line := range strings.SplitSeq(text, "\n") {
		key, value, _ := strings.Cut(line, ":\t")
		switch key {
		case "Name":
			s.Name = strings.ToValidUTF8(unescapeName.Replace(value), "\uFFFD")
		case "State":
			if value != "" {
				s.State = value[0]
			}
		case "Tgid":
			s.PID = record.PID(id(value))
		case "PPid":
			s.Parent = record.PID(id(value))
		case "TracerPid":
			s.Tracer = record.TID(id(value))
		case "x86_Thread_features":
			s.ShadowStack = strings.HasPrefix(value, "shstk")
		case "Pid", "NSpid": // NSpid is missing without PID namespaces
			s.IDs = nil
			for field := range strings.FieldsSeq(value) {
				s.IDs = append(s.IDs, id(field))
			}
		}
	}
	if s.PID == 0 || len(s.IDs) == 0 {
		return Status{}, errors.New("a thread's status lacks its ids")
	}
	return s, nil
}

// id is 0 for what is no id, like the -1 that stands for nobody.
func id(text string) uint32 {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0
	}
	return uint32(n)
}
