package probe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/gobinary"
)

// binaries answers the probes when they meet a program that they do not know.
type binaries struct {
	requests *ringbuf.Reader
	layouts  *ebpf.Map
	done     chan struct{}
}

func newBinaries(core *ebpf.Collection, warn func(error)) (*binaries, error) {
	requests, err := ringbuf.NewReader(core.Maps[probesMapBinaryRequests])
	if err != nil {
		return nil, err
	}
	b := &binaries{requests, core.Maps[probesMapBinaries], make(chan struct{})}
	go func() {
		defer close(b.done)
		var sample ringbuf.Record
		for requests.ReadInto(&sample) == nil {
			var request probesBinaryRequest
			if _, err := binary.Decode(sample.RawSample, binary.LittleEndian, &request); err != nil {
				continue
			}
			if err := b.answer(request); err != nil {
				warn(fmt.Errorf("if pid %d is a Go program, its goroutines cannot be followed: %w", request.Pid, err))
			}
		}
	}()
	return b, nil
}

func (b *binaries) close() error {
	if b == nil {
		return nil
	}
	err := b.requests.Close()
	<-b.done
	return err
}

func (b *binaries) answer(request probesBinaryRequest) error {
	var known probesGoLayout
	if b.layouts.Lookup(request.Binary, &known) == nil {
		return nil
	}
	file, err := os.Open(fmt.Sprintf("/proc/%d/exe", request.Pid))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return nil // it has exited; the next process to run the binary asks again
	} else if errors.Is(err, fs.ErrPermission) {
		return errors.Join(fmt.Errorf("%w (another user's program needs CAP_SYS_PTRACE)", err), b.layouts.Put(request.Binary, known))
	} else if err != nil {
		return err
	}
	defer file.Close()
	// Overlay file systems report other device and inode numbers than the
	// kernel's own, so the size is what shows that no exec has come between.
	if info, err := file.Stat(); err != nil || uint64(info.Size()) != request.Binary.Size {
		return err
	}
	layout, err := gobinary.Inspect(file)
	if errors.Is(err, gobinary.ErrNotGo) {
		return b.layouts.Put(request.Binary, known)
	}
	return errors.Join(err, b.layouts.Put(request.Binary, kernelLayout(layout)))
}

func kernelLayout(l gobinary.Layout) probesGoLayout {
	k := probesGoLayout{
		IsGo: 1,
		G_m:  l.GM, G_goid: l.GGoid, G_parent: l.GParent, G_status: l.GStatus, G_reason: l.GReason,
		G_switches: l.GSwitches, G_sleepWhen: l.GSleepWhen, G_schedSp: l.GSchedSP,
		M_g0: l.MG0, M_curg: l.MCurg, M_procid: l.MProcid,
	}
	if l.CountsSyscalls {
		k.CountsSyscalls = 1
	}
	for i, park := range l.Parks {
		k.Parks[i] = uint8(park)
	}
	return k
}
