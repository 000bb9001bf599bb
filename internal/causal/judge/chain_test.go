package judge_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/baseline"
	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/judge"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const client, server, third record.Object = 11, 12, 13

// scene is a timeline in which thread 10 has a span from its start to its end.
type scene struct {
	*tt.Builder
	victim *tt.Thread
}

func (s scene) task(pid record.PID, tid record.TID, name string) (*tt.Thread, tt.Party) {
	return s.Unannounced(pid, tid).Task(tt.Task{Name: name}), tt.Party{PID: pid, TID: tid, Name: name}
}

// connect gives the victim a connection to a thread, and sends a request at once.
func (s scene) connect(to *tt.Thread) {
	s.victim.Endpoints(client, "127.0.0.1:40000", "127.0.0.1:5432").Transfer(tt.Transfer{Socket: client, Bytes: 9, Send: true})
	to.Endpoints(server, "127.0.0.1:5432", "127.0.0.1:40000")
}

var (
	request, answer = tt.Transfer{Socket: server, Bytes: 9}, tt.Transfer{Socket: server, Bytes: 9, Send: true}
	receive         = tt.Wait{Syscall: "recvfrom", Kind: record.Socket, Object: client}
	fsync           = tt.Wait{Syscall: "fsync", Kind: record.File, Object: file}
)

func futex(address record.Object, waker tt.Party) tt.Wait {
	return tt.Wait{Syscall: "futex", Kind: record.Futex, Object: address, Waker: waker}
}

func play(write func(scene), change ...func(*timeline.Chunk)) *follow.Path {
	b := tt.New()
	s := scene{b, b.Thread(10, 10).Name(file, "/data/wal")}
	write(s)
	chunk, t := b.Chunk(s.victim.Now+time.Second), timeline.New(b.Source, timeline.Limits{Age: time.Hour, Bytes: 1 << 30})
	for _, c := range change {
		c(&chunk)
	}
	if err := t.Add(chunk); err != nil {
		panic(err)
	}
	during, a := tt.During(0, s.victim.Now), new(account.Account)
	a.Settle(t, lane.Lane{}.Thread(t.Thread(10, 10, during.From), during), during, true)
	return walk(a, 0.99)
}

func chainOf(v *judge.Verdict) string {
	var names []string
	for _, link := range v.Chain {
		names = append(names, link.Cause.String())
	}
	return strings.TrimSpace(strings.Join(names, " ") + " < " + v.Culprit().Name())
}

func threeHops(s scene) {
	db, _ := s.task(20, 20, "ledgerdb")
	backup, holder := s.task(30, 30, "backup")
	s.connect(db)
	backup.Wait(38*ms, fsync).Run(ms)
	db.Transfer(request).Wait(39*ms, tt.Wait{Syscall: "flock", Kind: record.File, Object: file, Waker: holder}).Run(ms).Transfer(answer)
	s.victim.Wait(40*ms, receive)
}

func TestChains(t *testing.T) {
	for name, c := range map[string]struct {
		write func(scene)
		want  string
	}{
		"three hops":                   {threeHops, "net.peer lock.file disk.sync < backup"},
		"a holder that is not watched": {func(s scene) { s.victim.Wait(40*ms, futex(64, other)) }, "lock.futex < other"},
		"a holder whose time is not on record": {func(s scene) {
			holder, party := s.task(10, 11, "holder")
			holder.At(30 * ms).Run(10 * ms)
			s.victim.Wait(40*ms, futex(64, party))
		}, "lock.futex < holder"},
		"a convoy": {func(s scene) {
			first, a := s.task(10, 11, "first")
			second, b := s.task(10, 12, "second")
			first.Wait(35*ms, fsync)
			second.Wait(35*ms, futex(64, a)).Run(5 * ms)
			s.victim.Wait(40*ms, futex(64, b))
		}, "lock.futex disk.sync < first"},
		"nested locks": {func(s scene) {
			first, a := s.task(10, 11, "first")
			second, b := s.task(10, 12, "second")
			first.Sleep(35 * ms)
			second.Wait(35*ms, futex(640, a)).Run(5 * ms)
			s.victim.Wait(40*ms, futex(64, b))
		}, "lock.futex lock.futex sleep < first"},
		"a holder that is preempted": {func(s scene) {
			holder, party := s.task(10, 11, "holder")
			holder.Run(20*ms).Wait(20*ms, tt.Wait{Flags: record.Preempted, Rival: other})
			s.victim.Wait(40*ms, futex(64, party))
		}, "lock.futex cpu.contention < other"},
		"two that wait for each other": {func(s scene) {
			holder, party := s.task(10, 11, "holder")
			holder.Wait(40*ms, futex(640, tt.Party{PID: 10, TID: 10, Name: "app"}))
			s.victim.Wait(40*ms, futex(64, party))
		}, "lock.futex lock.futex < holder"},
		"a peer that computes": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.connect(db)
			db.Transfer(request).Run(40 * ms).Transfer(answer)
			s.victim.Wait(40*ms, receive)
		}, "net.peer cpu.user < db"},
		"a peer that never answers": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.connect(db)
			db.Transfer(request).Wait(90*ms, fsync)
			s.victim.Wait(40*ms, tt.Wait{Syscall: "poll", Kind: record.Socket, Object: client, Flags: record.EndedByTimer})
		}, "net.peer < db"},
		"a window that shuts on the next upload": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.connect(db)
			db.Transfer(request).Run(40 * ms).Transfer(answer)
			s.victim.Wait(40*ms, receive).Transfer(tt.Transfer{Socket: client, Bytes: 9})
			db.At(60*ms).Connection(client, record.WindowShut, 60*ms)
		}, "net.peer cpu.user < db"},
		"a peer that polls a queue": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			for s.connect(db); db.Now < 40*ms; {
				db.Wait(10*ms, tt.Wait{Syscall: "futex", Kind: record.Futex, Object: record.Object(db.Now), Flags: record.EndedByTimer})
			}
			db.Transfer(answer)
			s.victim.Wait(40*ms, receive)
		}, "net.peer < db"},
		"two joins in a row": {func(s scene) {
			quick, a := s.task(10, 11, "quick")
			slow, b := s.task(10, 12, "slow")
			quick.Run(120 * ms).Exit()
			slow.Sleep(200 * ms).Exit()
			s.victim.Wait(120*ms, futex(64, a)).Run(10*us).Wait(80*ms, futex(640, b))
		}, "lock.futex sleep < slow"},
		"a child that is polled for": {func(s scene) {
			s.Unannounced(20, 20).Task(tt.Task{Name: "convert", Parent: 10}).Run(39 * ms).Exit()
			asks := tt.Work{Calls: []tt.Call{{Syscall: "wait4", Count: 1}}}
			s.victim.Work(10*us, asks).Sleep(10*ms).Work(10*us, asks).Sleep(30*ms).Work(10*us, asks)
		}, "process.child cpu.user < convert"},
		"a living child's eventfd": {func(s scene) {
			s.Unannounced(20, 20).Task(tt.Task{Name: "worker", Parent: 10}).Run(90 * ms)
			s.victim.Wait(40*ms, tt.Wait{Syscall: "read", Kind: record.OtherObject, Waker: tt.Party{PID: 20, TID: 20, Name: "worker"}})
		}, "lock.futex cpu.user < worker"},
		"a peer behind a service address": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.victim.Endpoints(client, "10.1.0.5:40000", "10.96.0.7:80").Transfer(tt.Transfer{Socket: client, Bytes: 9, Send: true}).Wait(40*ms, receive)
			db.Endpoints(server, "10.1.0.6:8080", "10.1.0.5:40000").Transfer(request).Sleep(40 * ms).Transfer(answer)
		}, "net.peer sleep < db"},
		"a Unix peer": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.victim.UnixEndpoints(client, "/run/db").Wait(40*ms, receive)
			db.UnixMate(server, client, "/run/db").Sleep(40 * ms).Transfer(answer)
		}, "net.peer sleep < db"},
		"a peer that is not watched": {func(s scene) {
			s.victim.Endpoints(client, "127.0.0.1:40000", "127.0.0.1:5432").Wait(40*ms, receive).Answered(client, other)
		}, "net.peer < other"},
		"a busy process that is no peer": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.victim.Endpoints(client, "127.0.0.1:40000", "127.0.0.1:5432").Wait(40*ms, receive)
			db.Endpoints(server, "127.0.0.1:5432", "127.0.0.1:40001").Transfer(request).Run(40 * ms).Transfer(answer)
		}, "net.peer <"},
		"a peer's ticker is not its wait": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.connect(db)
			for db.Transfer(request); db.Now < 30*ms; {
				db.Wait(10*ms, tt.Wait{Syscall: "epoll_wait", Flags: record.EndedByTimer})
			}
			db.Wait(10*ms, tt.Wait{Syscall: "epoll_wait", Kind: record.OtherObject, Waker: other}).Transfer(answer)
			s.victim.Wait(40*ms, receive)
		}, "net.peer lock.futex < other"},
		"a lost request": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.connect(db)
			db.At(200*ms).Connection(client, record.Resent, 0).Transfer(request).Run(ms).Transfer(answer)
			s.victim.Wait(201*ms, receive)
		}, "net.retransmit <"},
		"a lost answer": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.connect(db)
			db.Transfer(request).Run(ms).Transfer(answer).Sleep(200*ms).Connection(server, record.Resent, 0)
			s.victim.Wait(201*ms, receive)
		}, "net.retransmit <"},
		"a quick retransmit to a slow peer": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.connect(db)
			db.At(ms).Connection(client, record.Resent, 0).Transfer(request).Sleep(200 * ms).Transfer(answer)
			s.victim.Wait(201*ms, receive)
		}, "net.peer sleep < db"},
		"the peer's Nagle": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.connect(db)
			db.Transfer(request).Transfer(answer).Sleep(40*ms).Connection(server, record.Nagled, 40*ms)
			s.victim.Wait(40*ms, receive)
		}, "net.nagle <"},
		"a shut window": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.connect(db)
			db.Sleep(40*ms).Transfer(request).Connection(client, record.WindowShut, 40*ms).Transfer(answer)
			s.victim.Wait(40*ms, receive)
		}, "net.backpressure sleep < db"},
		"a dropped SYN": {func(s scene) {
			s.victim.Endpoints(client, "10.0.0.1:40000", "10.0.0.2:80").
				Wait(time.Second, tt.Wait{Syscall: "connect", Kind: record.Socket, Object: client}).Connection(client, record.Resent, 0)
		}, "net.retransmit <"},
		"a full accept queue": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.victim.Endpoints(client, "127.0.0.1:0", "127.0.0.1:5432").Connection(client, record.Overflowed, 0).
				Wait(time.Second, tt.Wait{Syscall: "connect", Kind: record.Socket, Object: client}).Connection(client, record.Resent, 0)
			db.Sleep(time.Second).Endpoints(third, "127.0.0.1:5432", "127.0.0.1:39999").Connection(third, record.Accepted, 0)
		}, "net.accept_queue < db"},
		"a stay in the accept queue": {func(s scene) {
			db, _ := s.task(20, 20, "db")
			s.connect(db)
			db.Run(39*ms).Connection(server, record.Accepted, 39*ms).Transfer(request).Run(ms).Transfer(answer)
			s.victim.Wait(40*ms, receive)
		}, "net.accept_queue cpu.user < db"},
		"a collector that computes": {func(s scene) {
			vm, party := s.task(10, 11, "VM Thread")
			worker, w := s.task(10, 12, "GC Thread#0")
			worker.Run(39 * ms)
			vm.Wait(39*ms, futex(640, w)).Run(ms)
			s.victim.Wait(40*ms, futex(64, party))
		}, "runtime.gc < GC Thread#0"},
		"a collector that writes its log": {func(s scene) {
			vm, party := s.task(10, 11, "VM Thread")
			vm.Run(5*ms).Wait(35*ms, tt.Wait{Syscall: "write", Kind: record.File, Object: file, Flags: record.IOWait})
			s.victim.Wait(40*ms, futex(64, party))
		}, "runtime.gc disk.io < VM Thread"},
		"a flooded disk": {func(s scene) {
			s.Unannounced(0, 0).At(35*ms).OthersBlock(35*ms, "vda", 1<<20, other, true)
			s.victim.Wait(40*ms, fsync).Block(39*ms, "vda", 4096).Stall(record.OnDevice, 40*ms, 40*ms, 0, "vda")
		}, "disk.sync < other"},
		"a flood on another disk": {func(s scene) {
			s.Unannounced(0, 0).At(35*ms).OthersBlock(35*ms, "vdb", 1<<20, other, true)
			s.victim.Wait(40*ms, fsync).Block(39*ms, "vda", 4096).Stall(record.OnDevice, 40*ms, 40*ms, 0, "vda")
		}, "disk.sync <"},
		"a limit of its own beside a busy neighbour": {func(s scene) {
			s.Unannounced(0, 0).At(35*ms).OthersBlock(35*ms, "vda", 1<<20, other, true).At(40*ms).OthersBlock(ms, "vda", 4096, tt.Party{PID: 10, TID: 10}, true)
			s.victim.Wait(40*ms, fsync).Stall(record.OnDevice, 40*ms, 40*ms, 0, "vda")
		}, "disk.sync <"},
		"a sibling that spends the quota": {func(s scene) {
			sibling, _ := s.task(10, 11, "reindex")
			sibling.Run(20 * ms)
			s.victim.Sleep(19*ms).Run(ms).Wait(80*ms, tt.Wait{Flags: record.Throttled})
		}, "cpu.throttled < reindex"},
	} {
		assert.Equal(t, c.want, chainOf(judgeOf(play(c.write), nil)), name)
	}
}

func TestAChainIsToldInOneSentenceAndOneGraph(t *testing.T) {
	p := play(threeHops)
	v := judgeOf(p, nil)
	assert.Equal(t, "38 of 40 ms: waited for an answer from ledgerdb (pid 20) at 127.0.0.1:5432, "+
		"which waited for a file lock on /data/wal, held by backup (pid 30), which was in fsync on /data/wal", v.Summary)
	var got []string
	for _, n := range judge.Graph(p, v, judge.Limits{MinTime: ms, MaxNodes: 16, Shown: never}) {
		got = append(got, fmt.Sprint(n.Parent, " ", n.Edge, " ", n.Site.Name(), " ", n.Name(), " ", n.Time, " ", n.Critical))
	}
	assert.Equal(t, []string{
		"-1 span app net.peer recvfrom 40ms true", "0 socket ledgerdb lock.file flock 39ms true", "1 waker backup disk.sync fsync 38ms true",
	}, got)

	events, omitted := p.Events(v.Chain, 3)
	require.Len(t, events, 3)
	assert.Equal(t, 2, omitted)
	for depth, e := range events {
		assert.Equal(t, []any{"wait", depth, true}, []any{e.Kind, e.Depth, e.Critical})
	}
}

func TestNoEdgeCrossesAGap(t *testing.T) {
	assert.Equal(t, "net.peer <", chainOf(judgeOf(play(threeHops, func(c *timeline.Chunk) { c.Lost = 1 }), nil)))
}

func TestTheCulpritsRequestIsLinked(t *testing.T) {
	v := judgeOf(play(func(s scene) {
		holder, party := s.task(10, 11, "holder")
		holder.Endpoints(third, "127.0.0.1:80", "127.0.0.1:40001").Transfer(tt.Transfer{Socket: third, Bytes: 90, Request: true, Trace: [16]byte{7}}).Sleep(40 * ms)
		s.victim.Wait(40*ms, futex(64, party))
	}), nil)
	assert.Equal(t, [16]byte{7}, v.Culprit().Trace)

	v = judgeOf(play(func(s scene) {
		holder, party := s.task(10, 11, "holder")
		worker, _ := s.task(10, 12, "worker")
		holder.Endpoints(third, "127.0.0.1:80", "127.0.0.1:40001").Transfer(tt.Transfer{Socket: third, Bytes: 90, Request: true, Trace: [16]byte{7}}).Sleep(40 * ms)
		worker.Run(ms).Transfer(tt.Transfer{Socket: third, Bytes: 9, Send: true})
		s.victim.Wait(40*ms, futex(64, party))
	}), nil)
	assert.Zero(t, v.Culprit().Trace, "another thread has answered that request")
}

func TestTheExcessDecides(t *testing.T) {
	usual := &baseline.Breakdown{Duration: 60 * ms}
	usual.Own[cause.CPUUser] = 60 * ms
	withLock := func(d time.Duration) *follow.Path {
		return play(func(s scene) { s.victim.Run(60*ms).Wait(d, futex(64, other)) })
	}
	assert.Equal(t, "cpu.user <", chainOf(judgeOf(withLock(30*ms), nil)))
	assert.Equal(t, "lock.futex < other", chainOf(judgeOf(withLock(30*ms), usual)))
	assert.Equal(t, "cpu.user <", chainOf(judgeOf(withLock(10*ms), usual)), "an excess under a fifth")

	peer := play(func(s scene) {
		db, _ := s.task(20, 20, "db")
		s.connect(db)
		db.Transfer(request).Run(60*ms).Wait(30*ms, fsync).Transfer(answer)
		s.victim.Wait(90*ms, receive)
	})
	usual.Own, usual.Others = usual.Others, usual.Own
	assert.Equal(t, "net.peer cpu.user < db", chainOf(judgeOf(peer, nil)))
	assert.Equal(t, "net.peer disk.sync < db", chainOf(judgeOf(peer, usual)))
}

func TestAnyTangleOfWakersIsWalkedWithinBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		threads := rapid.IntRange(1, 14).Draw(t, "threads")
		p := play(func(s scene) {
			s.victim.Name(file, strings.Repeat("/é", 100))
			for n := range threads {
				th := s.victim
				if n > 0 {
					th, _ = s.task(10, record.TID(10+n), "sixteen-letters")
				}
				for range rapid.IntRange(1, 6).Draw(t, "slices") {
					waker := tt.Party{PID: 10, TID: record.TID(10 + rapid.SampledFrom([]int{n + 1, n + 1, n + 1, 0, 3}).Draw(t, "waker")), Name: "sixteen-letters"}
					wait := rapid.SampledFrom([]tt.Wait{
						futex(64, waker), futex(record.Object(64*n), waker), {Syscall: "flock", Kind: record.File, Object: file, Waker: waker},
						{Syscall: "write", Kind: record.Pipe, Waker: waker}, {Syscall: "wait4", Waker: waker},
					}).Draw(t, "wait")
					th.Wait(time.Duration(rapid.IntRange(1, 100).Draw(t, "ms"))*ms, wait).Run(10 * us)
				}
			}
		})
		span := judge.Breakdown(p)
		var sum time.Duration
		for c := range cause.Causes {
			require.True(t, span.Own[c] >= 0 && span.Others[c] >= 0)
			sum += span.Own[c] + span.Others[c]
		}
		require.Equal(t, span.Duration, sum)

		v := judgeOf(p, nil)
		require.LessOrEqual(t, len(v.Chain), follow.MaxDepth)
		require.LessOrEqual(t, v.Impact, span.Duration)
		require.Less(t, len(v.Summary), 256)
		require.NotEqual(t, record.TID(10), v.Culprit().TID, "nobody is their own culprit")
		nodes := judge.Graph(p, v, judge.Limits{MaxNodes: 16, Shown: never})
		for i, n := range nodes {
			if n.Parent >= 0 {
				require.Less(t, n.Parent, i)
				require.Equal(t, n.Interval, n.Clip(nodes[n.Parent].Interval))
				require.LessOrEqual(t, n.Time, nodes[n.Parent].Time)
			}
		}
	})
}
