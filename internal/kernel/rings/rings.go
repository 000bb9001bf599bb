// Package rings is the ring buffers through which the probes' records leave the kernel.
//
// A ring buffer has one lock, so the CPUs are spread over several, and the reader merges them by
// time. A ring is only nearly in order: a record may be written long after the time that it bears.
// The merge keeps each ring's own order, and always takes the earliest of the rings' first records.
// So a record comes out before any other whose time is later than the moment at which it was written.
package rings

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"os"
	"runtime"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/tklauser/numcpus"

	"github.com/underspan/underspan/internal/model/record"
)

const (
	// indexBits is the width of a ring's index.
	indexBits = 4
	maxRings  = 1 << indexBits
	// defaultRingBytes holds 50 ms of a CPU that switches 500,000 times a second.
	defaultRingBytes = 4 << 20
	// minSplitBytes is the smallest ring into which a total is split. A busy CPU can use only its own
	// ring, so smaller ones would lose records that a shared ring has room for.
	minSplitBytes = 2 << 20
	// chunkBytes keeps a chunk under the default message sizes of Kafka and gRPC, also as base64.
	chunkBytes = 512 << 10
)

// Layout is the number of rings and the size of each. Both are powers of two. CPU n writes to ring
// n modulo Count, so a CPU that comes online later has a ring too.
type Layout struct{ Count, Bytes int }

// OnlineCPUs counts the node's CPUs, whichever of them this process may use. A virtual machine may
// have many more that are possible.
func OnlineCPUs() int {
	online, _ := numcpus.ListOnline() // empty without /sys. GetOnline would count only the process's own CPUs
	return max(len(online), runtime.NumCPU())
}

func maxCount(cpus int) int { return min(maxRings, 1<<(bits.Len(uint(cpus))-1)) }

// DefaultBytes is the size of all rings together that suits a node.
func DefaultBytes(cpus int) int { return max(2, maxCount(cpus)) * defaultRingBytes }

// Split divides a total size, which is a power of two, among a node's CPUs.
func Split(bytes, cpus int) Layout {
	count := max(1, min(maxCount(cpus), bytes/minSplitBytes))
	return Layout{count, bytes / count}
}

// Spec describes the array of rings that [Open] fills.
func (l Layout) Spec() *ebpf.MapSpec {
	// The kernel makes a ring of the inner spec only to check the others against it, and ignores the size.
	return &ebpf.MapSpec{
		Name: "records", Type: ebpf.ArrayOfMaps, KeySize: 4, ValueSize: 4, MaxEntries: uint32(l.Count), InnerMap: ringSpec(os.Getpagesize()),
	}
}

func ringSpec(bytes int) *ebpf.MapSpec {
	return &ebpf.MapSpec{Name: "ring", Type: ebpf.RingBuf, MaxEntries: uint32(bytes)}
}

// Reader reads a set of rings. It is not safe for concurrent use.
type Reader struct {
	rings []ring
	chunk []byte
}

// Open makes the rings, and puts them in an array that was made from the layout's Spec. The caller
// closes both the Reader and the array.
func Open(array *ebpf.Map, layout Layout) (*Reader, error) {
	r := &Reader{rings: make([]ring, layout.Count), chunk: make([]byte, 0, chunkBytes)}
	errs := make([]error, layout.Count)
	var opening sync.WaitGroup
	for i := range r.rings {
		// In parallel, because each update of the array waits for an RCU grace period.
		opening.Go(func() { errs[i] = r.rings[i].open(array, uint32(i), layout.Bytes) })
	}
	opening.Wait()
	for _, err := range errs {
		if err != nil {
			return nil, errors.Join(fmt.Errorf("making a ring buffer of %d KiB: %w", layout.Bytes>>10, err), r.Close())
		}
	}
	return r, nil
}

// Close unmaps the rings.
func (r *Reader) Close() (err error) {
	for i := range r.rings {
		err = errors.Join(err, r.rings[i].close())
	}
	return err
}

// Fill is how full the fullest ring is, from 0 to 1.
func (r *Reader) Fill() (fill float64) {
	for i := range r.rings {
		fill = max(fill, r.rings[i].fill())
	}
	return fill
}

// Stats tells what one Read found.
type Stats struct {
	Records uint64
	// Fill is the Reader's when the Read began.
	Fill float64
}

// exhausted is the key of a ring that has no more records for this Read.
const exhausted = math.MaxUint64

// Read merges the records up to cutoff, which must not be in the future, and passes them to send in
// one or more chunks. Later records stay for the next Read, since one that must come before them may
// be missing from a ring that was looked at sooner. A chunk is valid until send returns.
func (r *Reader) Read(cutoff record.Time, send func(records []byte, last bool)) (stats Stats) {
	// A tournament tree: the leaves are the rings' keys, and each other node is the least of its two
	// children. A key is the time of a ring's first record, followed by the ring's index.
	var tree [2 * maxRings]uint64
	leaves := uint64(len(r.rings))
	key := func(i uint64) uint64 {
		if first := r.rings[i].peek(); first != nil && first.End() <= cutoff {
			return uint64(first.End())<<indexBits | i
		}
		return exhausted
	}
	stats.Fill = r.Fill()
	for i := range leaves {
		r.rings[i].refresh()
		tree[leaves+i] = key(i)
	}
	for node := leaves - 1; node > 0; node-- {
		tree[node] = min(tree[2*node], tree[2*node+1])
	}
	chunk := r.chunk
	for least := tree[1]; least != exhausted; stats.Records++ {
		i := least % maxRings
		ring := &r.rings[i]
		if len(chunk)+len(ring.first) > chunkBytes {
			r.release()
			send(chunk, false)
			chunk = chunk[:0]
		}
		chunk = append(chunk, ring.first...)
		ring.skip()
		least = key(i)
		for node := leaves + i; node > 1; node /= 2 {
			tree[node%(2*maxRings)] = least
			least = min(least, tree[(node^1)%(2*maxRings)])
		}
	}
	r.release()
	send(chunk, true)
	return stats
}

func (r *Reader) release() {
	for i := range r.rings {
		r.rings[i].release()
	}
}
