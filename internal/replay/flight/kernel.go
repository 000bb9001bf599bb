package flight

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/perf"
	"github.com/cilium/ebpf/ringbuf"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/fallback"
	"github.com/underspan/underspan/internal/kernel/probe"
)

const (
	ringBytes = 4 << 20
	// segmentBytes is for each CPU.
	segmentBytes = 512 << 10
)

// kernel is the loaded BPF programs and their maps. Nothing is pinned.
type kernel struct {
	*ebpf.Collection
	object   *fallback.Object
	reapers  []link.Link
	links    []link.Link
	ring     *ringbuf.Reader
	segments *perf.Reader
	// cost is the programs' time at the last reading.
	cost time.Duration
}

func load(o *Options) (*kernel, error) {
	k := &kernel{}
	if err := k.load(o); err != nil {
		return nil, errors.Join(fmt.Errorf("the flight recorder needs Linux 6.3 or fexit, and root or CAP_BPF and CAP_PERFMON: %w", err), k.close())
	}
	return k, nil
}

func (k *kernel) load(o *Options) error {
	_ = rlimit.RemoveMemlock() // matters only before 5.11, where loading then fails
	types := btf.NewCache()
	spec, err := fallback.Fit("flight", loadPrograms, types)
	if err != nil {
		return err
	}
	ns, err := probe.PIDNamespace()
	if err := errors.Join(err, spec.Variables[programsVarCollectorPidNs].Set(ns)); err != nil {
		return err
	}
	spec.Maps[programsMapTraffic].MaxEntries = ringBytes
	shared, err := o.Targets.limit(spec.CollectionSpec)
	if err != nil {
		return err
	}
	k.object = spec
	if k.Collection, err = ebpf.NewCollectionWithOptions(spec.CollectionSpec, ebpf.CollectionOptions{Cache: types, MapReplacements: shared}); err != nil {
		return err
	}
	if k.reapers, err = spec.Reap(k.Collection); err != nil {
		return err
	}
	for _, port := range o.OmitPorts {
		err = errors.Join(err, k.Maps[programsMapOmittedPorts].Put(port, uint8(1)))
	}
	for _, name := range o.Executables {
		var key [64]byte
		copy(key[:], name)
		err = errors.Join(err, k.Maps[programsMapExecutables].Put(key, uint8(1)))
	}
	if err != nil {
		return err
	}
	if k.ring, err = ringbuf.NewReader(k.Maps[programsMapTraffic]); err != nil {
		return err
	}
	if k.segments, err = perf.NewReaderWithOptions(k.Maps[programsMapSegments], segmentBytes, perf.ReaderOptions{Watermark: segmentBytes / 4}); err != nil {
		return err
	}
	if o.WhyPaused != "" {
		return nil
	}
	return k.attach()
}

func (k *kernel) attach() error {
	for _, name := range k.object.Named(programsProgOnFork, programsProgOnExec, programsProgOnState, programsProgOnReadable,
		programsProgOnSegment, programsProgOnDrop, programsProgOnReceive, programsProgOnSend) {
		l, err := link.AttachTracing(link.TracingOptions{Program: k.Programs[name]})
		if err != nil {
			return errors.Join(err, k.detach())
		}
		k.links = append(k.links, l)
	}
	return nil
}

func (k *kernel) detach() error {
	links := k.links
	k.links = nil
	return probe.CloseAll(links)
}

// enrol makes a running process part of a service.
func (k *kernel) enrol(pid, service uint32) error {
	fd, err := unix.PidfdOpen(int(pid), 0)
	if err != nil {
		return os.NewSyscallError("pidfd_open", err)
	}
	defer unix.Close(fd)
	members, member := k.Maps[programsMapMembers], [2]uint32{service, pid}
	if !k.object.Second {
		return members.Update(int32(fd), member, ebpf.UpdateAny)
	}
	// If the process has exited meanwhile, its entry must go, or the next process with its pid
	// would be recorded.
	err = members.Update(pid, member, ebpf.UpdateAny)
	if exited, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); exited > 0 {
		_ = members.Delete(pid) // the exit probe may have deleted it
	}
	return err
}

// serviceOf returns the service that a running process is part of.
func (k *kernel) serviceOf(pid uint32) (service uint32, ok bool) {
	fd, err := unix.PidfdOpen(int(pid), 0)
	if err != nil {
		return 0, false
	}
	defer unix.Close(fd)
	var member [2]uint32
	key := uint32(fd)
	if k.object.Second {
		key = pid
	}
	err = k.Maps[programsMapMembers].Lookup(key, &member)
	return member[0], err == nil
}

// now reads the clock that the kernel's records go by, which a time namespace does not shift.
func (k *kernel) now() (time.Duration, error) {
	var reading uint64
	_, err := k.Programs[programsProgReadClock].Run(&ebpf.RunOptions{})
	err = errors.Join(err, k.Variables[programsVarClockReading].Get(&reading))
	return time.Duration(reading), err
}

func (k *kernel) close() error {
	k.links = append(k.links, k.reapers...)
	err := k.detach()
	if k.ring != nil {
		err = errors.Join(err, k.ring.Close())
	}
	if k.segments != nil {
		err = errors.Join(err, k.segments.Close())
	}
	if k.Collection != nil {
		k.Close()
	}
	return err
}
