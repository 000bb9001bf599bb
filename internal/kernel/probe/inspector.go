package probe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/otelcontext"
	"github.com/underspan/underspan/internal/model/record"
)

// inspector answers the probes' questions about the programs that they meet.
type inspector struct {
	questions          *ringbuf.Reader
	layouts, contexts  *ebpf.Map
	jvms, interpreters *ebpf.Map
	answers            *ebpf.Variable
	mu                 sync.Mutex // orders the answers
	version            uint32
	done               chan struct{}
}

// A question is about a program's file, unless it is one of these: about the context that a process
// publishes, a notice that the probes' load has risen, or about a runtime in a process's memory.
const (
	aboutContext = iota + 1
	aboutLoad
	aboutJVM
	aboutPython
)

func newInspector(core *ebpf.Collection, warn func(error), alarm func()) (*inspector, error) {
	questions, err := ringbuf.NewReader(core.Maps[probesMapQuestions])
	if err != nil {
		return nil, err
	}
	b := &inspector{
		questions: questions, layouts: core.Maps[probesMapBinaries], contexts: core.Maps[probesMapContexts],
		jvms: core.Maps[probesMapJvms], interpreters: core.Maps[probesMapInterpreters],
		answers: core.Variables[probesVarAnswers], done: make(chan struct{}),
	}
	go func() {
		defer close(b.done)
		var sample ringbuf.Record
		for questions.ReadInto(&sample) == nil {
			var q probesQuestion
			if _, err := binary.Decode(sample.RawSample, binary.LittleEndian, &q); err != nil {
				continue
			}
			if q.About == aboutLoad {
				if alarm != nil {
					alarm()
				}
			} else if q.About == aboutContext {
				if err := b.readContext(q.Process); err != nil {
					warn(fmt.Errorf("the context that pid %d publishes cannot be used: %w", q.Process.Pid, err))
				}
			} else if q.About == aboutJVM {
				if err := b.readJVM(q); err != nil {
					warn(fmt.Errorf("the virtual threads of pid %d cannot be followed: %w", q.Process.Pid, err))
				}
			} else if q.About == aboutPython {
				if err := b.readInterpreter(q); err != nil {
					warn(fmt.Errorf("the garbage collector of pid %d cannot be seen: %w", q.Process.Pid, err))
				}
			} else if err := b.readBinary(q); err != nil {
				warn(fmt.Errorf("if pid %d is a Go program, its goroutines cannot be followed: %w", q.Process.Pid, err))
			}
		}
	}()
	return b, nil
}

func (b *inspector) close() error {
	if b == nil {
		return nil
	}
	err := b.questions.Close()
	<-b.done
	return err
}

func (b *inspector) readContext(process probesProcessKey) error {
	c, err := otelcontext.Read(int(process.Pid))
	if errors.Is(err, otelcontext.ErrNone) || errors.As(err, new(*fs.PathError)) {
		return nil // most processes publish nothing; or this one has exited, or is another user's
	}
	context := probesContext{Instance: record.InstanceOf(c.Instance)}
	if c.Thread != nil {
		context.HasThreads, context.Slot, context.Offset = 1, c.Thread.Slot, c.Thread.Offset
	}
	return errors.Join(err, b.answer(b.contexts, process, context))
}

// answer puts an answer into a map, and changes the version by which the probes notice new ones.
func (b *inspector) answer(in *ebpf.Map, key, value any) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.version++
	return errors.Join(in.Put(key, value), b.answers.Set(b.version))
}

func (b *inspector) readBinary(request probesQuestion) error {
	var known probesRuntimeLayout
	if b.layouts.Lookup(request.Binary, &known) == nil {
		return nil
	}
	file, err := os.Open(fmt.Sprintf("/proc/%d/exe", request.Process.Pid))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return nil // the process has exited; the next process to run the binary asks again
	} else if errors.Is(err, fs.ErrPermission) {
		return errors.Join(fmt.Errorf("%w (another user's program needs CAP_SYS_PTRACE)", err), b.answer(b.layouts, request.Binary, known))
	} else if err != nil {
		return err
	}
	defer file.Close()
	// Overlay file systems report other device and inode numbers than the
	// kernel's own, so the size is what shows that no exec has come between.
	if info, err := file.Stat(); err != nil || uint64(info.Size()) != request.Binary.Size {
		return err
	}
	layout, err := layoutOf(file)
	return errors.Join(err, b.answer(b.layouts, request.Binary, layout))
}

// Prepare reads an executable that is about to be run. If it is written in Go, its goroutines are then
// in view from its first instruction, and not only some milliseconds later. Where the file cannot be
// read, or the file system hides the numbers by which the kernel knows it, the probes ask about the
// program when they meet it.
func (p *Probes) Prepare(program string) {
	file, err := os.Open(program)
	if err != nil {
		return
	}
	defer file.Close()
	var stat unix.Stat_t
	if layout, err := layoutOf(file); err == nil && unix.Fstat(int(file.Fd()), &stat) == nil {
		const getVersion, minorBits = 0x80087601, 20 // FS_IOC_GETVERSION
		generation, _ := unix.IoctlGetUint32(int(file.Fd()), getVersion)
		key := probesBinary{Inode: stat.Ino, Size: uint64(stat.Size), Device: unix.Major(stat.Dev)<<minorBits | unix.Minor(stat.Dev), Generation: generation}
		_ = p.inspector.layouts.Put(key, layout)
	}
}
