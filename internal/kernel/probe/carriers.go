package probe

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/underspan/underspan/internal/host/addrspace"
	"github.com/underspan/underspan/internal/host/jvm"
	"github.com/underspan/underspan/internal/host/proc"
)

// readJVM answers a thread that has the name of a carrier of virtual threads; see bpf/carrier.h. Where another
// try may do better it gives no answer, and the thread asks again.
func (b *inspector) readJVM(q probesQuestion) error {
	var known probesJvmLayout
	if b.jvms.Lookup(q.Program, &known) == nil {
		return nil
	}
	process, err := addrspace.Open(int(q.Process.Pid))
	if err != nil {
		return nil // it has exited
	}
	defer process.Close()
	l, err := threadLayoutOf(process, q)
	if errors.Is(err, jvm.ErrUnsettled) || process.Exited() {
		return nil
	} else if errors.Is(err, jvm.ErrNoVirtualThreads) {
		err = nil
	}
	layout := probesJvmLayout{
		JavaThread: l.JavaThread, Osthread: l.OSThread, ThreadObj: l.ThreadObj, Vthread: l.VThread,
		MonitorOwnerId: l.MonitorOwnerID, OsthreadId: l.OSThreadID, Eetop: l.Eetop,
	}
	if l.IsColored {
		layout.IsColored = 1
	}
	return errors.Join(err, b.jvms.Put(q.Program, layout))
}

func threadLayoutOf(process *addrspace.Process, q probesQuestion) (jvm.ThreadLayout, error) {
	files, err := process.Files()
	if err != nil {
		return jvm.ThreadLayout{}, err
	}
	i := slices.IndexFunc(files, func(f *addrspace.File) bool { return filepath.Base(f.Path) == "libjvm.so" })
	if i < 0 {
		return jvm.ThreadLayout{}, jvm.ErrNoVirtualThreads
	}
	fields, err := files[i].Exported("gHotSpotVMStructs")
	if err != nil {
		return jvm.ThreadLayout{}, err
	}
	memory := proc.Memory(process.PID)
	if _, err := memory.ReadAt(make([]byte, 1), int64(fields)); fields != 0 && err != nil {
		return jvm.ThreadLayout{}, err
	}
	return jvm.FindThreadLayout(memory, jvm.ReadTables(memory, fields, 0), q.OwnTid, q.ThreadPointer)
}
