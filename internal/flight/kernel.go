package flight

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/perf"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"
)

const (
	ringBytes = 4 << 20
	// segmentBytes is for each CPU.
	segmentBytes = 512 << 10
)

// kernel is the loaded programs. Nothing is pinned.
type kernel struct {
	programsObjects
	links    []link.Link
	notes    *ringbuf.Reader
	segments *perf.Reader
}

func load(o *Options) (*kernel, error) {
	k := &kernel{}
	if err := k.load(o); err != nil {
		return nil, errors.Join(fmt.Errorf("the flight recorder needs Linux 6.3 or later, and root or CAP_BPF and CAP_PERFMON: %w", err), k.close())
	}
	return k, nil
}

func (k *kernel) load(o *Options) error {
	spec, err := loadPrograms()
	if err != nil {
		return err
	}
	var ns unix.Stat_t
	if err := errors.Join(unix.Stat("/proc/self/ns/pid", &ns), spec.Variables[programsVarCollectorPidNs].Set(uint32(ns.Ino))); err != nil {
		return err
	}
	spec.Maps[programsMapNotes].MaxEntries = ringBytes
	if err := spec.LoadAndAssign(&k.programsObjects, nil); err != nil {
		return err
	}
	for _, port := range o.OmitPorts {
		err = errors.Join(err, k.OmittedPorts.Put(port, uint8(1)))
	}
	for _, name := range o.Executables {
		var key [64]byte
		copy(key[:], name)
		err = errors.Join(err, k.Executables.Put(key, uint8(1)))
	}
	if err != nil {
		return err
	}
	if k.notes, err = ringbuf.NewReader(k.Notes); err != nil {
		return err
	}
	if k.segments, err = perf.NewReaderWithOptions(k.Segments, segmentBytes, perf.ReaderOptions{Watermark: segmentBytes / 4}); err != nil {
		return err
	}
	if o.Paused {
		return nil
	}
	return k.attach()
}

func (k *kernel) attach() error {
	for _, program := range []*ebpf.Program{k.OnFork, k.OnExec, k.OnState, k.OnReadable, k.OnSegment, k.OnDrop, k.OnReceive, k.OnSend} {
		l, err := link.AttachTracing(link.TracingOptions{Program: program})
		if err != nil {
			return errors.Join(err, k.detach())
		}
		k.links = append(k.links, l)
	}
	return nil
}

// detach closes the links at once, as each waits for the kernel.
func (k *kernel) detach() error {
	errs := make([]error, len(k.links))
	var closing sync.WaitGroup
	for i, l := range k.links {
		closing.Go(func() { errs[i] = l.Close() })
	}
	closing.Wait()
	k.links = nil
	return errors.Join(errs...)
}

// enrol makes a running process part of a service, unless it is part of one.
func (k *kernel) enrol(pid, service uint32) error {
	fd, err := unix.PidfdOpen(int(pid), 0)
	if err != nil {
		return os.NewSyscallError("pidfd_open", err)
	}
	defer unix.Close(fd)
	return k.Members.Update(int32(fd), [2]uint32{service, pid}, ebpf.UpdateNoExist)
}

// serviceOf returns the service that a running process is part of.
func (k *kernel) serviceOf(pid uint32) (service uint32, ok bool) {
	fd, err := unix.PidfdOpen(int(pid), 0)
	if err != nil {
		return 0, false
	}
	defer unix.Close(fd)
	var member [2]uint32
	err = k.Members.Lookup(int32(fd), &member)
	return member[0], err == nil
}

// now reads the clock that the notes go by, which a time namespace does not shift.
func (k *kernel) now() (time.Duration, error) {
	var reading uint64
	_, err := k.ReadClock.Run(&ebpf.RunOptions{})
	err = errors.Join(err, k.ClockReading.Get(&reading))
	return time.Duration(reading), err
}

func (k *kernel) close() error {
	err := k.detach()
	if k.notes != nil {
		err = errors.Join(err, k.notes.Close())
	}
	if k.segments != nil {
		err = errors.Join(err, k.segments.Close())
	}
	return errors.Join(err, k.Close())
}
