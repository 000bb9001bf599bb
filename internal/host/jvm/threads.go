package jvm

import (
	"errors"
	"io"
	"math"
	"math/bits"
	"runtime"
)

const (
	// maxThreads bounds the search of the JVM's list of threads, which begins with the newest.
	maxThreads = 1 << 14
	// maxBlockBytes bounds how far from the thread pointer the C library keeps a thread's own data.
	maxBlockBytes = 4096
	// maxHeaderBytes bounds how far into an object its first long field lies.
	maxHeaderBytes = 32
)

// ThreadLayout says how to get from a thread to Java's id for the virtual thread that it carries.
type ThreadLayout struct {
	// JavaThread is the offset from a thread's thread pointer to the pointer to its JavaThread.
	JavaThread int16
	// These are offsets in a JavaThread. ThreadObj is the OopHandle of its own java.lang.Thread, and
	// VThread that of the Thread that it runs. MonitorOwnerID holds the latter's id; it is 0 before JDK 24.
	OSThread, ThreadObj, VThread, MonitorOwnerID uint16
	// OSThreadID is the offset in an OSThread of what gettid returns.
	OSThreadID uint16
	// Eetop is the offset in a java.lang.Thread of the pointer to its JavaThread. Its id is the next field.
	Eetop uint16
	// IsColored is set if an OopHandle holds one of generational ZGC's coloured pointers.
	IsColored bool
}

var (
	// ErrNoVirtualThreads is the answer for a JVM that is too old to have any.
	ErrNoVirtualThreads = errors.New("the JVM has no virtual threads")
	// ErrUnsettled means that the thread has ended, or that the JVM changed what was being read.
	// Another try may succeed.
	ErrUnsettled = errors.New("the JVM's thread was not found")
)

// FindThreadLayout works out the layout from one Java thread, given its id in its own PID namespace and
// its thread pointer. The tables give neither the JVM's thread-local variables nor the fields of Java's
// objects, so those are found by looking for the address of that thread's JavaThread.
func FindThreadLayout(r io.ReaderAt, tables Tables, tid uint32, threadPointer uint64) (ThreadLayout, error) {
	offset := func(name string) uint16 {
		if tables[name] > math.MaxUint16 {
			return 0
		}
		return uint16(tables[name])
	}
	l := ThreadLayout{
		OSThread:  max(offset("JavaThread::_osthread"), offset("Thread::_osthread")),
		ThreadObj: offset("JavaThread::_threadObj"), VThread: offset("JavaThread::_vthread"),
		MonitorOwnerID: offset("JavaThread::_monitor_owner_id"), OSThreadID: offset("OSThread::_thread_id"),
	}
	if l.VThread == 0 {
		return ThreadLayout{}, ErrNoVirtualThreads
	}
	m := memory{r}
	thread := l.javaThreadOf(m, tables, tid)
	if thread == 0 || !l.findEetop(m, thread) {
		return ThreadLayout{}, ErrUnsettled
	}
	// HotSpot keeps the pointer under a pthread key, and both glibc and musl keep the values of the first
	// keys at a fixed distance from the thread pointer. The stack lies further off.
	for distance := int16(0); distance < maxBlockBytes; distance += 8 {
		for _, l.JavaThread = range [...]int16{distance, -distance} {
			if m.word(threadPointer+uint64(l.JavaThread)) == thread {
				return l, nil
			}
		}
	}
	return ThreadLayout{}, errors.New("its C library keeps a thread's data in an unknown place")
}

// javaThreadOf returns the address of a thread's JavaThread, or 0.
func (l *ThreadLayout) javaThreadOf(m memory, tables Tables, tid uint32) uint64 {
	list := m.word(tables["ThreadsSMRSupport::_java_thread_list"])
	length, threads := uint64(uint32(m.word(list+tables["ThreadsList::_length"]))), m.word(list+tables["ThreadsList::_threads"])
	for i := range min(length, maxThreads) {
		thread := m.word(threads + 8*(length-1-i))
		if uint32(m.word(m.word(thread+uint64(l.OSThread))+uint64(l.OSThreadID))) == tid {
			return thread
		}
	}
	return 0
}

// findEetop sets Eetop and IsColored. Thread declares eetop and tid as its first two longs, and HotSpot
// lays out fields of one size in the order of their declaration.
func (l *ThreadLayout) findEetop(m memory, thread uint64) bool {
	oop := m.word(m.word(thread + uint64(l.ThreadObj)))
	for i, object := range [...]uint64{oop, uncolor(oop)} {
		for at := uint16(8); at <= maxHeaderBytes; at += 8 {
			if m.word(object+uint64(at)) == thread {
				l.Eetop, l.IsColored = at, i > 0
				return true
			}
		}
	}
	return false
}

// uncolor returns the address in a pointer of generational ZGC's, as bpf/carrier.h does.
func uncolor(oop uint64) uint64 {
	if runtime.GOARCH == "amd64" {
		return oop >> (13 + bits.TrailingZeros64(oop>>12)&3)
	}
	return oop >> 16
}
