package probe

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/underspan/underspan/internal/host/addrspace"
	"github.com/underspan/underspan/internal/host/cpython"
	"github.com/underspan/underspan/internal/host/proc"
)

// readInterpreter answers a thread of a program that has CPython in it; see bpf/cpython.h. While the
// interpreter is starting it gives no answer, and the thread asks again.
func (b *inspector) readInterpreter(q probesQuestion) error {
	var known probesInterpreter
	if b.interpreters.Lookup(q.Program, &known) == nil {
		return nil
	}
	process, err := addrspace.Open(int(q.Process.Pid))
	if err != nil {
		return nil // it has exited
	}
	defer process.Close()
	found, err := interpreterOf(process)
	if errors.Is(err, cpython.ErrUnsettled) || process.Exited() {
		return nil
	} else if errors.Is(err, cpython.ErrUnsupported) {
		err = nil
	}
	answer := probesInterpreter{Collecting: found.Collecting, GilHolder: found.GILHolder, ThreadId: found.ThreadID}
	return errors.Join(err, b.interpreters.Put(q.Program, answer))
}

func interpreterOf(process *addrspace.Process) (cpython.Interpreter, error) {
	files, err := process.Files()
	if err != nil {
		return cpython.Interpreter{}, err
	}
	// The executable comes first, and its symbols hide a library's.
	var s cpython.Symbols
	for i, file := range files {
		if i > 0 && !strings.HasPrefix(filepath.Base(file.Path), "libpython") {
			continue
		}
		for name, address := range map[string]*uint64{"_PyRuntime": &s.Runtime, "Py_Version": &s.Version, "PyInterpreterState_Get": &s.InterpreterGet} {
			if *address != 0 {
				continue
			}
			if *address, err = file.Exported(name); err != nil {
				return cpython.Interpreter{}, err
			}
		}
	}
	if s.Runtime == 0 { // the dynamic linker has yet to load libpython
		return cpython.Interpreter{}, cpython.ErrUnsettled
	}
	memory := proc.Memory(process.PID)
	if _, err := memory.ReadAt(make([]byte, 1), int64(s.Runtime)); err != nil {
		return cpython.Interpreter{}, err
	}
	return cpython.Find(memory, s)
}
