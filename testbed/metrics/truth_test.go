package metrics

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/fault"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func TestEachMetricIsWithinFivePercentOfTheTruth(t *testing.T) {
	sinks := map[string]*sink{"alone": watch(t, false, nil), "with traces": watch(t, true, nil)}
	program := compile(t)
	perform(t, program, sinks, map[string]func(*stage){
		"syscalls": syscalls, "memory": memory, "locks": locks, "pools": pools, "files": files, "requests": requests,
		"connections": connections, "paths": paths, "round trips": roundTrips, "container": container,
	})
	// These scenes keep a CPU busy.
	perform(t, program, sinks, map[string]func(*stage){"crowded": crowded, "throttled": throttled, "heap": heap, "lossy": lossy})
	perform(t, program, sinks, map[string]func(*stage){"cramped": cramped, "spinners": spinners, "churn": churn})
}

func syscalls(s *stage) {
	s.start(s.program, "calls")
	s.play()
	s.expect(20000, sum, "kernel.syscall.count", "kernel.syscall.name=getppid", "process.executable.name=scenes")
	s.expect(3000, sum, "kernel.syscall.errors", "kernel.syscall.name=faccessat", "error.type=ENOENT")
	s.expect(3000, sum, "kernel.syscall.errors")
	s.expect(s.truth["napped"], sum, "kernel.syscall.duration", "kernel.syscall.name=clock_nanosleep")
	s.expect(s.truth["median"], median, "kernel.syscall.duration", "kernel.syscall.name=clock_nanosleep")
}

func container(s *stage) {
	service := fmt.Sprint("boxed-", services.Add(1))
	command, id, err := harness.Container(s.TempDir(), []string{"OTEL_RESOURCE_ATTRIBUTES=service.name=" + service}, s.program, "calls")
	require.NoError(s, err)
	s.start(command...)
	// runc must see the program end, to take its cgroups apart.
	defer func() {
		for s.input.Close(); s.output.Scan(); {
			s.Log(s.output.Text())
		}
	}()
	s.service = service
	s.play()
	s.expect(20000, sum, "kernel.syscall.count", "kernel.syscall.name=getppid", "container.id="+id)
}

func memory(s *stage) {
	s.start(s.program, "memory")
	s.play()
	s.expect(s.truth["minor"], sum, "process.paging.faults", "system.paging.fault.type=minor")
	for i, kind := range []string{"anonymous", "memfd", "file"} {
		s.expect(float64((i+1)<<20), sum, "kernel.memory.shared.mapped", "kernel.memory.shared.type="+kind)
	}
	s.expect(200<<16, sum, "kernel.memory.large_allocation.size")
	s.expect(1<<16, median, "kernel.memory.large_allocation.size")
}

func crowded(s *stage) {
	s.start(s.program, "crowded")
	s.before = s.read()
	neighbours, err := fault.Crowd(s.pid, 1, "neighbour")
	require.NoError(s, err)
	s.work()
	require.NoError(s, neighbours.Close())
	s.after = s.read()
	s.expect(s.truth["delay"], sum, "kernel.runqueue.delay")
	for _, kind := range []string{"voluntary", "involuntary"} {
		s.expect(s.truth[kind], sum, "process.context_switches", "process.context_switch.type="+kind)
	}
}

func unified() bool {
	_, err := os.Stat("/sys/fs/cgroup/cgroup.controllers")
	return err == nil
}

func throttled(s *stage) {
	quota := closing(fault.Quota(5*time.Millisecond, 25*time.Millisecond))(s)
	s.start(s.program, "throttled")
	closing(fault.Crowd(s.pid, 0, ""))(s) // each CPU's time would count
	require.NoError(s, quota.Add(s.pid))
	s.play()
	word, unit := "throttled_time", 1e-9
	if unified() {
		word, unit = "throttled_usec", 1e-6
	}
	s.expect(unit*s.field(quota.Dir+"/cpu.stat", word, 0), sum, "kernel.cpu.throttled.time")
}

func locks(s *stage) {
	s.start(s.program, "locks")
	s.play()
	for _, kind := range []string{"futex_mutex", "futex", "file"} {
		s.expect(s.truth[kind], sum, "kernel.lock.wait.duration", "kernel.lock.type="+kind)
		s.expect(s.truth[kind], sum, "kernel.lock.wait.time", "kernel.lock.type="+kind, "kernel.thread.name=waiter", "kernel.lock.holder=holder-#")
	}
}

func pools(s *stage) {
	s.start(s.program, "pools")
	s.play()
	s.expect(0.6, level, "kernel.thread_pool.utilization", "kernel.thread.name=worker-#")
	s.expect(1, level, "kernel.thread_pool.utilization", "kernel.thread.name=stuck-#")
	s.expect(4, level, "kernel.thread_pool.size", "kernel.thread.name=worker-#")
}

func files(s *stage) {
	disk, dir := closing(fault.NewSlowDisk(16<<20, 4<<20))(s), s.TempDir()
	s.start("unshare", "--mount", "sh", "-ec", `mkfs.ext4 -q -b 4096 -O ^has_journal -E nodiscard "$0"; mount "$0" "$1"; cd "$1"; exec "$2" files`, disk.Path, dir, s.program)
	s.play()
	path := "file.path=" + filepath.Join(dir, "ledger")
	s.expect(s.truth["synced"], sum, "kernel.file.sync.duration")
	s.expect(20, count, "kernel.file.sync.duration")
	s.expect(s.truth["synced"], sum, "kernel.file.wait.time", "kernel.file.operation=sync")
	s.expect(s.truth["read"], sum, "kernel.file.slow_read.duration", path)
	s.expect(s.truth["read"], sum, "kernel.file.wait.time", "kernel.file.operation=read", path)
	s.expect(s.truth["sought"], sum, "kernel.lock.wait.duration", "kernel.lock.type=kernel")
	s.expect(s.truth["sought"], sum, "kernel.lock.wait.time", "kernel.lock.type=kernel", "kernel.thread.name=seeker", "kernel.lock.holder=reader")
	s.expect(s.truth["major"], sum, "process.paging.faults", "system.paging.fault.type=major")
}

func requests(s *stage) {
	disk := closing(fault.NewSlowDisk(16<<20, 4<<20))(s)
	name := filepath.Base(disk.Path)
	dir := "/sys/block/" + name
	schedulers, err := os.ReadFile(dir + "/queue/scheduler")
	require.NoError(s, err)
	require.NoError(s, os.WriteFile(dir+"/queue/scheduler", []byte("mq-deadline"), 0))
	s.Cleanup(func() {
		require.NoError(s, os.WriteFile(dir+"/queue/scheduler", regexp.MustCompile(`\[(.*)]`).FindSubmatch(schedulers)[1], 0))
	})
	s.start(s.program, "requests", disk.Path, fmt.Sprint(s.field(dir+"/mq/0/nr_tags", "", 0)))
	s.before = s.read()
	reads, ms := s.field(dir+"/stat", "", 0), s.field(dir+"/stat", "", 3)
	s.work()
	reads, ms = s.field(dir+"/stat", "", 0)-reads, s.field(dir+"/stat", "", 3)-ms
	s.after = s.read()
	s.expect(reads, count, "kernel.block.service.duration", "system.device="+name, "disk.io.direction=read")
	s.expect(s.truth["queued"], sum, "kernel.block.queue.duration", "system.device="+name)
	s.expect(ms/1000-s.truth["queued"], sum, "kernel.block.service.duration", "system.device="+name)
}

func cramped(s *stage) {
	limit := closing(fault.MemoryLimit(16 << 20))(s)
	// Pressure is kept for cgroup v2 alone, which may be mounted beside v1.
	stalls := limit
	if !unified() {
		dir, err := os.MkdirTemp("/sys/fs/cgroup/unified", "underspan-")
		stalls = closing(&fault.Cgroup{Dir: dir, Home: filepath.Dir(dir)}, err)(s)
	}
	s.start(s.program, "cramped")
	require.NoError(s, errors.Join(limit.Add(s.pid), stalls.Add(s.pid)))
	s.play()
	s.expect(s.truth["pages"], sum, "kernel.memory.reclaim.pages")
	s.expect(s.field(stalls.Dir+"/memory.pressure", "total=", 0)/1e6, sum, "kernel.memory.reclaim.duration", "kernel.memory.reclaim.type=cgroup")
}

func connections(s *stage) {
	s.start(closing(fault.NewNetwork())(s).Command(s.program, "connections")...)
	s.play()
	for event, n := range map[string]float64{"connected": 227, "accepted": 227, "failed": 50, "closed": 400} {
		s.expect(n, sum, "kernel.tcp.connections", "kernel.tcp.event="+event)
	}
	s.expect(47, level, "system.network.connection.count", "network.connection.state=established")
	s.expect(1, level, "system.network.connection.count", "network.connection.state=listen")
	s.expect(7, level, "kernel.tcp.accept_queue.size")
}

func paths(s *stage) {
	s.start(closing(fault.NewNetwork())(s).Command(s.program, "paths")...)
	s.play()
	s.expect(s.truth["rtt"], mean, "kernel.tcp.rtt")
	s.expect(s.truth["window"], mean, "kernel.tcp.congestion_window")
}

func lossy(s *stage) {
	network := closing(fault.NewNetwork())(s)
	require.NoError(s, network.Filter("table inet loss {\nchain in {\ntype filter hook input priority 0\nmeta length > 500 numgen inc mod 25 == 12 drop\n}\n}"))
	s.start(network.Command(s.program, "lossy")...)
	s.play()
	const retransSegs = 11
	s.expect(s.field("/proc/"+strconv.Itoa(s.pid)+"/net/snmp", "InCsumErrors\nTcp:", retransSegs), sum, "kernel.tcp.retransmits")
}

func roundTrips(s *stage) {
	s.start(closing(fault.NewNetwork())(s).Command(s.program, "round_trips")...)
	s.play()
	s.expect(40, count, "kernel.unix.rtt")
	s.expect(s.truth["waited"], sum, "kernel.unix.rtt")
}

// A thousand processes come and go, and all that they do is in their parent's series.
func churn(s *stage) {
	s.start(s.program, "churn")
	s.play()
	s.expect(1000, sum, "kernel.syscall.count", "kernel.syscall.name=getppid")
	for _, r := range s.after {
		_, series := r.find("kernel.runqueue.delay", "service.name="+s.service, "process.executable.name=scenes")
		s.compare(1, float64(series), "the number of series")
	}
}
