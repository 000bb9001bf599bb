package probe

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/record"
)

// Measure is something that the probes add up.
type Measure uint32

// The measures, in the order of bpf/metrics/cells.h. A comment says what the measure's Label holds.
// Times are in nanoseconds.
const (
	RunDelay     Measure = iota // 1 if the switch was involuntary
	LockWait                    // the lock's type in 3 bits; higher bits are set if Caption has waiter and holder
	Call                        // the syscall
	SlowRead                    // the file
	BlockQueue                  // the operation in 8 bits; Caption has the device
	BlockService                // as for BlockQueue
	Reclaim                     // the type
	UnixRTT
	TCPRTT
	TCPWindow
	LargeAllocation
	Throttled
	Faults    // 1 if they were major
	FileWait  // the operation in 2 bits, and the file if the wait was slow
	CallError // the syscall in 16 bits, then the errno
	SharedMap // the type
	Reclaimed
	TCPResent
	TCPEvent   // the event
	TCPState   // the state, at a census
	TCPBacklog // no label; counted at a census
)

// OwnerID says whose metrics a Cell adds to: one process, or a set of similar short-lived
// processes.
type OwnerID uint64

// The owners that are not processes.
const (
	Overflow OwnerID = iota // the kernel's table was full, and the label is lost too
	Node
)

// Cell sums the events that have the same owner, measure, label and bucket.
type Cell struct {
	Owner   OwnerID
	Measure Measure
	Label   uint64
	// Bucket is 0 for an amount of 0. Otherwise the amount is over 2^((Bucket-2)/8) and at
	// most 2^((Bucket-1)/8), where a time counts in 2^-30 seconds.
	Bucket     int
	Count, Sum uint64
	Caption    [2][16]byte
}

// Owner describes an OwnerID.
type Owner struct {
	// PID is 0 if several processes share the owner.
	PID     record.PID
	Started record.Time
	// Ancestor is the owner of the process that this one descends from or replaced by exec, or 0.
	Ancestor   OwnerID
	Executable string
	Cgroups    [2]string
}

const (
	// ownerSlots is how many new processes get an owner of their own between two calls of Take.
	ownerSlots = 32
	// urgentCells is the number of cells at which a Take is urgent. The map of file paths holds as
	// many.
	urgentCells = 2048
	// swapGrace is how long Take waits after swapping the two maps of cells, for programs that had
	// already chosen the old map to finish.
	swapGrace = 2 * time.Millisecond
	batch     = 1024
)

// Counter reads what probes with Options.Counting add up. It is not safe for concurrent use.
type Counter struct {
	probes    *Probes
	turn      uint32
	uncounted uint64
	census    record.Time
	keys      []probesCellKey
	cells     []probesCell
}

// Counter returns the reader of the sums. Call it only once.
func (p *Probes) Counter() *Counter {
	_ = p.core.Variables[probesVarOwnerSlots].Set(int32(ownerSlots)) // Take reports a failure
	return &Counter{probes: p, census: p.reader.now(), keys: make([]probesCellKey, batch), cells: make([]probesCell, batch)}
}

// Urgent reports whether a Take should come soon: the table is filling, or there is a new
// process that may not last. It makes no syscall, and may be called from any goroutine.
func (c *Counter) Urgent() bool {
	var made uint32
	var left int32
	variables := c.probes.core.Variables
	return errors.Join(variables[probesVarCellsMade].Get(&made), variables[probesVarOwnerSlots].Get(&left)) != nil || made > urgentCells || left < ownerSlots
}

// Take calls each for every cell that has been counted since the last Take. It returns how many
// events were not counted, because even the overflow table was full.
func (c *Counter) Take(each func(Cell)) (uncounted uint64, err error) {
	core := c.probes.core
	table := core.Maps[[...]string{probesMapEvenCells, probesMapOddCells}[c.turn&1]]
	c.turn++
	err = errors.Join(core.Variables[probesVarTurn].Set(c.turn), core.Variables[probesVarOwnerSlots].Set(int32(ownerSlots)),
		core.Variables[probesVarCellsMade].Set(uint32(0)))
	time.Sleep(swapGrace)
	before := c.uncounted
	err = errors.Join(err, c.empty(table, each), c.empty(core.Maps[probesMapSpilledCells], each), core.Variables[probesVarUncounted].Get(&c.uncounted))
	if err != nil {
		err = fmt.Errorf("reading the probes' sums: %w", err)
	}
	return c.uncounted - before, err
}

func (c *Counter) empty(table *ebpf.Map, each func(Cell)) (err error) {
	for cursor := new(ebpf.MapBatchCursor); err == nil; {
		var n int
		n, err = table.BatchLookupAndDelete(cursor, c.keys, c.cells, nil)
		for i, key := range c.keys[:n] {
			cell := &c.cells[i]
			each(Cell{OwnerID(key.Owner), Measure(key.Measure), key.Label, int(key.Bucket), cell.Count, cell.Sum, *(*[2][16]byte)(unsafe.Pointer(&cell.Caption))})
		}
	}
	if errors.Is(err, ebpf.ErrKeyNotExist) {
		return nil
	}
	return err
}

// Owner describes an owner. It reports false if the kernel's LRU map has evicted it.
func (c *Counter) Owner(id OwnerID) (Owner, bool) {
	var o probesOwner
	if c.probes.core.Maps[probesMapOwners].Lookup(uint64(id), &o) != nil {
		return Owner{}, false
	}
	name := (*[len(o.Executable)]byte)(unsafe.Pointer(&o.Executable))
	return Owner{
		PID: record.PID(o.Pid), Started: record.Time(o.Started), Ancestor: OwnerID(o.Ancestor),
		Executable: strings.ToValidUTF8(unix.ByteSliceToString(name[:]), "\uFFFD"),
		Cgroups:    [2]string{c.path(probesMapCgroupPaths, o.Cgroups[0]), c.path(probesMapCgroupPaths, o.Cgroups[1])},
	}, true
}

// File returns the path that a label stands for, or "".
func (c *Counter) File(label uint64) string { return c.path(probesMapFilePaths, label&^3) }

func (c *Counter) path(table string, object uint64) string {
	if object == 0 {
		return ""
	}
	name, _ := c.probes.core.Maps[table].LookupBytes(object)
	if name == nil {
		return ""
	}
	return record.Name{Record: name}.Path()
}

// Attached returns the probes' clock, and for each of Groups the total time that it has been
// attached.
func (c *Counter) Attached() (now record.Time, total []time.Duration) {
	p := c.probes
	p.mu.Lock()
	defer p.mu.Unlock()
	now = p.reader.now()
	for i := range p.groups {
		total = append(total, p.groups[i].attachedFor(now))
	}
	return now, total
}
