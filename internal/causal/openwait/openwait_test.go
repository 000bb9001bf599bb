package openwait

import (
	"encoding/binary"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const pid = 10

// scene is one process, as the kernel would show it.
type scene struct {
	System
	threads map[record.TID]*Thread
	open    []record.Wait
	calls   map[record.TID]proc.Call
	memory  map[uint64]mutex
	sockets []proc.Socket
	refusal error
	reads   int
}

func newScene() *scene {
	return &scene{threads: map[record.TID]*Thread{}, calls: map[record.TID]proc.Call{}, memory: map[uint64]mutex{}}
}

func (s *scene) Call(tid record.TID) (proc.Call, error) {
	s.reads++
	return s.calls[tid], s.refusal
}

func (s *scene) Memory(_ record.TID, address uint64, into []byte) error {
	s.reads++
	m := s.memory[address]
	_, _ = binary.Encode(into, native, []uint32{m.word, m.count, m.owner, m.users, m.kind})
	return s.refusal
}

func (s *scene) Network(record.TID) (string, error)        { return "net:[1]", nil }
func (s *scene) Sockets(record.TID) ([]proc.Socket, error) { return s.sockets, nil }

func (s *scene) File(record.TID, int32) (proc.File, error) {
	return proc.File{Polled: []proc.Polled{{FD: 1}, {FD: 2}}}, nil
}

func (s *scene) Target(_ record.TID, fd int32) (string, error) {
	return map[int32]string{1: "anon_inode:[eventfd]", 2: "socket:[77]"}[fd], nil
}

func openWait(tid record.TID, since time.Duration, w timelinetest.Wait) record.Wait {
	b := timelinetest.New()
	b.Unannounced(pid, tid).At(since).Wait(time.Second, w)
	return record.Wait{Record: b.Records()}
}

func (s *scene) waits(tid record.TID, w timelinetest.Wait, args ...uint64) {
	s.threads[tid] = &Thread{PID: pid, TID: tid, OwnTID: uint32(tid), Name: "app"}
	s.open = append(s.open, openWait(tid, 0, w))
	call := proc.Call{Syscall: timelinetest.Syscall(w.Syscall)}
	copy(call.Args[:], args)
	s.calls[tid] = call
}

func (s *scene) onFutex(tid record.TID, address uint64, m mutex) {
	s.memory[address] = m
	s.waits(tid, timelinetest.Wait{Syscall: "futex", Kind: record.Futex, Object: record.Object(address)}, address, futexPrivate, uint64(m.word))
}

func ownedBy(tid record.TID) mutex { return mutex{word: mutexContended, owner: uint32(tid), users: 1} }

func (s *scene) examine(relisted ...record.Wait) Result {
	if relisted == nil {
		relisted = s.open
	}
	return Examine(s, Snapshot{timelinetest.New().Timeline(time.Second), s.threads, s.open, func() ([]record.Wait, error) { return relisted, nil }})
}

func TestOnlyWhatIsWhollyAMutexNamesAHolder(t *testing.T) {
	for name, c := range map[string]struct {
		mutex
		holder record.TID
	}{
		"a mutex":                      {ownedBy(11), 11},
		"a robust one":                 {mutex{word: 11 | futexWaiters, count: 1, owner: 11, users: 1, kind: mutexRobust}, 11},
		"its owner has exited":         {ownedBy(99), 0},
		"a condition beside an id":     {mutex{owner: 11, users: 1}, 0},
		"no users":                     {mutex{word: 2, owner: 11}, 0},
		"no such kind":                 {mutex{word: 2, owner: 11, users: 1, kind: 0x7f00}, 0},
		"a counter that equals a tid":  {mutex{word: 11}, 0},
		"a robust word of another one": {mutex{word: 12 | futexWaiters, owner: 11, users: 1, kind: mutexRobust}, 0},
	} {
		s := newScene()
		s.onFutex(10, 0x100, c.mutex)
		s.waits(11, timelinetest.Wait{Syscall: "nanosleep"})
		w := s.examine().Waits[10]
		assert.Equal(t, c.holder, w.Holder.TID, name)
		assert.Equal(t, c.holder == 0, w.Note != "", name)
	}
}

func TestARingCountsOnlyIfNobodyMoved(t *testing.T) {
	s := newScene()
	s.onFutex(10, 0x100, ownedBy(12))
	s.onFutex(11, 0x100, ownedBy(12))
	s.onFutex(12, 0x200, ownedBy(11))
	found := s.examine()
	require.Equal(t, [][]*Wait{{found.Waits[11], found.Waits[12]}}, found.Cycles)
	assert.Equal(t, BehindDeadlock, found.Waits[10].Rank)

	assert.Empty(t, s.examine(s.open[1]).Cycles, "one runs")
	assert.Empty(t, s.examine(s.open[1], openWait(12, 2*time.Second, timelinetest.Wait{Syscall: "futex"})).Cycles, "one waits anew")
}

func TestAThreadCanDeadlockAlone(t *testing.T) {
	s := newScene()
	s.onFutex(10, 0x100, ownedBy(10))
	assert.Equal(t, Deadlocked, s.examine().Waits[10].Rank)
}

func TestAPolledFileLockNamesTheHolderOfItsLastAttempt(t *testing.T) {
	s, pause := newScene(), timelinetest.Wait{Syscall: "nanosleep", Kind: record.File, Object: 7}
	s.waits(12, pause)
	pause.Waker = timelinetest.Party{PID: pid, TID: 11, Name: "app"}
	s.waits(10, pause)
	s.onFutex(11, 0x100, ownedBy(10))
	found := s.examine()
	assert.Equal(t, s.threads[11], found.Waits[10].Next)
	assert.Empty(t, found.Waits[10].Note)
	assert.Empty(t, found.Cycles, "a thread that polls may give up")
	assert.Contains(t, found.Waits[12].Note, "polled for")
}

func TestACrowdOnOneMutexIsReadOnce(t *testing.T) {
	s := newScene()
	s.waits(10, timelinetest.Wait{Syscall: "nanosleep"})
	for tid := range record.TID(10_000) {
		s.onFutex(100+tid, 0x100, ownedBy(10))
	}
	assert.EqualValues(t, 10, s.examine().Waits[9000].Holder.TID)
	assert.Equal(t, 2, s.reads)
}

func TestReadsAreBoundedAndSayWhyTheyStop(t *testing.T) {
	s := newScene()
	for tid := range record.TID(maxReads + 10) {
		s.onFutex(10+tid, uint64(tid)<<8, mutex{})
	}
	assert.Equal(t, []Problem{overBudget}, s.examine().Problems)
	assert.Equal(t, maxReads, s.reads)

	s = newScene()
	s.onFutex(10, 0x100, ownedBy(10))
	s.refusal = os.ErrPermission
	found := s.examine()
	assert.Equal(t, []Problem{denied}, found.Problems)
	assert.Zero(t, found.Waits[10].Holder)
}

func TestAnEventLoopIsHungOnlyOnAnUnansweredRequest(t *testing.T) {
	local, remote := netip.MustParseAddrPort("192.0.2.1:4000"), netip.MustParseAddrPort("192.0.2.2:5432")
	for name, c := range map[string]struct {
		sent, received time.Duration
		serves         bool
		rank           Rank
	}{
		"it spoke last":      {sent: time.Minute, received: time.Hour, rank: Blocked},
		"it was answered":    {sent: time.Hour, received: time.Minute, rank: Idle},
		"it cannot be told":  {sent: time.Minute, received: time.Minute, rank: Unsure},
		"it gave the answer": {sent: time.Minute, received: time.Hour, serves: true, rank: Idle},
	} {
		s := newScene()
		s.waits(10, timelinetest.Wait{Syscall: "epoll_wait"})
		s.sockets = []proc.Socket{{
			Protocol: proc.TCP, Inode: 77, Established: true, Local: local, Remote: remote,
			Sent: 1, Received: 1, SinceSent: c.sent, SinceReceived: c.received,
		}}
		if c.serves {
			s.sockets = append(s.sockets, proc.Socket{Protocol: proc.TCP, Inode: 78, Listening: true, Local: local})
		}
		w := s.examine().Waits[10]
		assert.Equal(t, c.rank, w.Rank, name)
		assert.Equal(t, cause.NetPeer, w.Cause, name)
		if c.rank == Blocked {
			assert.Equal(t, time.Minute, w.Age)
			assert.Equal(t, remote.String(), w.Resource)
		}
	}
}
