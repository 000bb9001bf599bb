package rings

import (
	"errors"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/record"
)

const (
	sampleAlign = 8
	// maxSpins is how often a sample that is being written is looked at before the reader sleeps: its
	// writer may be waiting for the reader's CPU.
	maxSpins = 1000
)

// ring reads one BPF ring buffer in place. The reader of cilium/ebpf cannot look at a sample without
// taking it, takes a lock and writes to a line that the probes read for each sample, and maps the
// data twice, which counts twice as resident.
type ring struct {
	// The positions count bytes since the ring was made. Those from read to end are unread.
	read, end uint64
	data      []byte
	// first is the record that peek last found, and next the position after it.
	first record.Record
	next  uint64

	consumer, producer *atomic.Uint64 // the positions that the kernel shares
	mappings           [2][]byte
	wrapped            []byte // a copy of the sample that runs over the end of data
}

func (r *ring) open(array *ebpf.Map, index uint32, bytes int) error {
	m, err := ebpf.NewMap(ringSpec(bytes))
	if err != nil {
		return err
	}
	defer m.Close() // the array and the mappings keep it
	page := os.Getpagesize()
	if r.mappings[0], err = unix.Mmap(m.FD(), 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return err
	}
	if r.mappings[1], err = unix.Mmap(m.FD(), int64(page), page+bytes, unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return err
	}
	r.consumer = (*atomic.Uint64)(unsafe.Pointer(&r.mappings[0][0]))
	r.producer = (*atomic.Uint64)(unsafe.Pointer(&r.mappings[1][0]))
	r.data = r.mappings[1][page:]
	return array.Put(index, m)
}

func (r *ring) close() (err error) {
	for _, mapping := range r.mappings {
		if mapping != nil {
			err = errors.Join(err, unix.Munmap(mapping))
		}
	}
	*r = ring{}
	return err
}

// refresh brings into view what has been written by now.
func (r *ring) refresh() { r.end = r.producer.Load() }

func (r *ring) fill() float64 { return float64(r.producer.Load()-r.read) / float64(len(r.data)) }

// peek returns the first unread record, or nil if there is none in view.
func (r *ring) peek() record.Record {
	mask := uint64(len(r.data) - 1)
	for spins := 0; r.read < r.end; {
		header := atomic.LoadUint32((*uint32)(unsafe.Pointer(&r.data[r.read&mask])))
		if header&unix.BPF_RINGBUF_BUSY_BIT != 0 {
			if spins++; spins > maxSpins {
				time.Sleep(50 * time.Microsecond)
			}
			continue
		}
		length := uint64(header &^ unix.BPF_RINGBUF_DISCARD_BIT)
		start := r.read + unix.BPF_RINGBUF_HDR_SZ
		r.next = start + (length+sampleAlign-1)&^(sampleAlign-1)
		if header&unix.BPF_RINGBUF_DISCARD_BIT != 0 {
			r.skip()
			continue
		}
		sample := record.Record(r.data[start&mask:])
		if over := int(length) - len(sample); over > 0 {
			r.wrapped = append(append(r.wrapped[:0], sample...), r.data[:over]...)
			sample = r.wrapped
		}
		r.first = sample[:sample.Size()] // a probe may reserve more than it uses
		return r.first
	}
	return nil
}

// skip passes the record that peek found.
func (r *ring) skip() { r.read = r.next }

// release lets the kernel reuse the space of the records that have been read.
func (r *ring) release() { r.consumer.Store(r.read) }
