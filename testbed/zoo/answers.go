package zoo

import "slices"

var families = [][]Incident{cpu, disk, memory, locks, pools, queues, processes, peers, packets, listeners, loops, servers, runtimes}

// Incidents lists every incident, family by family.
var Incidents = slices.Concat(families...)

// LookAlikes are pairs with the same symptom. Each is a control for the other.
var LookAlikes = [][2]string{
	{"quota", "neighbour"},
	{"quota_spent_outside", "neighbour_outside"},
	{"dropped_syn", "accept_overflow"},
	{"slow_peer", "lost_answer"},
	{"fsync_behind_flood", "fsync_beside_flood"},
	{"gil", "short_waits"},
	{"pool_exhausted", "mutex_over_query"},
	{"python_gc", "hot_loop"},
}

// The patterns of resources. A server never has 127.0.0.1, which is its client's.
const (
	cgroup     = `/underspan-\d+`
	server     = `127\.0\.0\.[2-5]:\d+`
	farServer  = `192\.0\.2\.2:\d+`
	eitherEnd  = `127\.0\.0\.[1-5]:\d+`
	unixServer = `/.*/peer\.sock`
	journal    = `/.*/slow/journal\.log`
	lockFile   = `/.*/session\.lock`
	fifo       = `/.*/log\.fifo`
)

// maybe returns a pattern that also matches nothing. It is for what a verdict may name or leave out, such as the
// resource of an earlier link when the root has none.
func maybe(pattern string) string { return "(" + pattern + ")?" }

var cpu = []Incident{
	{Name: "hot_loop", Chain: "cpu.user", Basic: true},
	{Name: "stat_storm", Chain: "cpu.syscall"},
	{Name: "slow_syscall", Chain: "cpu.syscall", Basic: true},
	{Name: "slow_fork", Chain: "cpu.syscall"},
	{Name: "neighbour", Chain: "cpu.contention", Culprit: "spinner", Child: "cpu.contention", Basic: true},
	{Name: "neighbour_outside", Chain: "cpu.contention", Culprit: "hog", Resource: maybe(cgroup), Basic: true},
	{Name: "quota", Chain: "cpu.throttled", Resource: cgroup, Child: "cpu.throttled", Basic: true},
	{Name: "quota_spent_by_sibling", Chain: "cpu.throttled", Culprit: "spender", Resource: cgroup, Long: true},
	{Name: "quota_spent_outside", Chain: "cpu.throttled", Culprit: "spender", Resource: cgroup, Long: true},
}

var disk = []Incident{
	{Name: "cold_read", Chain: "disk.io", Resource: `/.*/disk/table\.dat`, Child: "disk.io pread64", Basic: true},
	{Name: "direct_reads", Chain: "disk.io", Resource: `/.*/disk/table\.dat`, Basic: true},
	{Name: "slow_fsync", Chain: "disk.sync", Resource: `/.*/disk/journal\.log`, Child: "disk.sync fsync", Basic: true},
	{Name: "sync_write", Chain: "disk.sync", Resource: `/.*/disk/wal\.log`, Child: "disk.sync write", Basic: true},
	{Name: "fsync_behind_flood", Chain: "disk.sync", Culprit: "flooder", Resource: journal},
	{Name: "fsync_behind_flood_outside", Chain: "disk.sync", Culprit: "flooder", Resource: journal},
	{Name: "fsync_beside_flood", Chain: "disk.sync", Resource: journal},
	{Name: "append_behind_commit", Chain: "disk.io", Culprit: "flooder", Resource: journal},
}

var memory = []Incident{
	{Name: "major_faults", Chain: "memory.fault", Resource: maybe(`/dev/loop\d+|/.*/disk/table\.dat`), Child: "memory.fault", Basic: true},
	{Name: "minor_faults", Chain: "memory.fault", Basic: true},
	{Name: "store_under_writeback", Chain: "memory.fault", Resource: maybe(`/dev/loop\d+|/.*/slow/counters`)},
	{Name: "store_behind_flood", Chain: "memory.fault", Culprit: "flooder", Resource: maybe(`/dev/loop\d+|/.*/slow/counters`)},
	{Name: "thrashing_map", Chain: "memory.reclaim", Resource: cgroup},
	{Name: "thrashing_reads", Chain: "memory.reclaim", Resource: cgroup},
}

var locks = []Incident{
	{Name: "mutex", Chain: "lock.futex sleep", Culprit: "holder", Child: "lock.futex", Basic: true},
	{Name: "gil", Chain: "lock.futex cpu.user", Culprit: "spinner", Child: "lock.futex", Basic: true},
	{Name: "mutex_over_fsync", Chain: "lock.futex disk.sync", Culprit: "holder", Resource: journal, Basic: true},
	{Name: "mutex_behind_flood", Chain: "lock.futex disk.sync", Culprit: "flooder", Resource: journal},
	{Name: "mutex_holder_preempted", Chain: "lock.futex cpu.contention", Culprit: "spinner", Basic: true},
	{Name: "nested_mutexes", Chain: "lock.futex lock.futex sleep", Culprit: "inner", Basic: true},
	{Name: "mutex_over_file_lock", Chain: "lock.futex lock.file disk.sync", Culprit: "rotator", Resource: journal, Basic: true},
	{Name: "convoy", Chain: "lock.futex sleep", Culprit: `worker-\d`, Basic: true},
	{Name: "connection_pool", Chain: "lock.futex net.peer sleep", Culprit: "database", Resource: maybe(server)},
	{Name: "lock_over_baseline", Chain: "lock.futex sleep", Culprit: "holder", Also: exceedsItsBaseline},
	{Name: "fan_out", Chain: "lock.futex disk.sync", Culprit: "store", Resource: journal},
	{Name: "file_lock", Chain: "lock.file sleep", Culprit: "holder", Resource: maybe(lockFile), Child: "lock.file flock", Basic: true},
	{Name: "record_lock", Chain: "lock.file cpu.user", Culprit: "holder", Resource: maybe(lockFile), Basic: true},
	{Name: "file_lock_outside", Chain: "lock.file", Culprit: "holder", Resource: lockFile, Basic: true},
	{Name: "sqlite_writer", Chain: "lock.file cpu.user", Culprit: "migration", Resource: maybe(`/.*/delete-orders\.db`)},
	{Name: "polled_flock", Chain: "lock.file sleep", Culprit: "holder", Resource: maybe(lockFile)},
	{Name: "sleep_after_sqlite", Chain: "sleep"},
	{Name: "session_lock", Chain: "lock.file sleep", Culprit: "other-request", Resource: maybe(lockFile), Also: namesTheHoldersTrace},
	{Name: "mmap_lock", Chain: "lock.kernel cpu.syscall", Culprit: "prefaulter"},
	{Name: "mmap_lock_monitor", Chain: "lock.kernel cpu.syscall", Culprit: "monitor"},
	{Name: "inode_lock", Chain: "lock.kernel disk.io", Culprit: "bulk-writer", Resource: journal},
}

var pools = []Incident{
	{Name: "pool_exhausted", Chain: "lock.pool net.peer sleep", Culprit: "database", Resource: maybe(server)},
	{Name: "pool_timeout", Chain: "lock.pool net.peer sleep", TimedOut: true, Culprit: "database", Resource: maybe(server)},
	{Name: "pool_holder_sleeps", Chain: "lock.pool sleep", Culprit: "borrower", Resource: maybe(server)},
	{Name: "mutex_over_query", Chain: "lock.futex net.peer sleep", Culprit: "database", Resource: maybe(server)},
	{Name: "loop_pool_exhausted", Chain: "lock.pool net.peer sleep", Culprit: "database", Resource: maybe(server)},
}

var queues = []Incident{
	{Name: "executor_queue", Chain: "queue.worker sleep", Culprit: "worker"},
	{Name: "worker_with_connection", Chain: "queue.worker net.peer sleep", Culprit: "database", Resource: maybe(server), SharedThread: true},
	{Name: "worker_backs_off", Chain: "sleep", Culprit: maybe("worker"), SharedThread: true},
	{Name: "queued_before_span", Chain: "net.accept_queue sleep", Queued: true, Culprit: "python3", Resource: maybe(eitherEnd)},
}

var processes = []Incident{
	{Name: "nap", Chain: "sleep", Child: "sleep", Basic: true},
	{Name: "timed_wait", Chain: "unknown", Basic: true},
	{Name: "short_waits", Chain: "unknown", Basic: true},
	{Name: "full_pipe", Chain: "pipe.backpressure sleep", Culprit: "log-driver", Resource: maybe(fifo), Child: "pipe.backpressure write", Basic: true},
	{Name: "empty_pipe", Chain: "pipe.backpressure cpu.user", Culprit: "producer", Resource: maybe(fifo), Basic: true},
	{Name: "blocked_logger", Chain: "lock.futex pipe.backpressure sleep", Culprit: "log-driver", Resource: maybe(fifo), Basic: true},
	{Name: "slow_child", Chain: "process.child sleep", Culprit: "sleep", Child: "process.child wait4", Basic: true},
	{Name: "slow_grandchild", Chain: "process.child process.child sleep", Culprit: "sleep", Basic: true},
	{Name: "syncing_child", Chain: "process.child disk.sync", Culprit: "dd", Resource: journal, Basic: true},
	{Name: "stopped", Chain: "process.stopped", Culprit: "supervisor", Child: "process.stopped", Basic: true},
	{Name: "frozen", Chain: "process.stopped", Culprit: "supervisor", Resource: maybe(cgroup)},
}

var peers = []Incident{
	{Name: "slow_peer", Chain: "net.peer sleep", Culprit: "peer", Resource: maybe(server)},
	{Name: "busy_peer", Chain: "net.peer cpu.user", Culprit: "peer", Resource: maybe(server)},
	{Name: "slow_unix_peer", Chain: "net.peer sleep", Culprit: "peer", Resource: maybe(unixServer), Child: "net.peer recvfrom"},
	{Name: "peer_outside", Chain: "net.peer", Culprit: "peer", Resource: server},
	{Name: "peer_in_another_network", Chain: "net.peer cpu.user", Culprit: "peer", Resource: maybe(farServer)},
	{Name: "n_plus_one", Chain: "net.round_trips", Calls: 60, Culprit: "database", Resource: server},
	{Name: "throttled_peer", Chain: "net.peer cpu.throttled", Culprit: "peer", Resource: cgroup},
	{Name: "peer_of_peer", Chain: "net.peer net.peer disk.sync", Culprit: "backend", Resource: journal},
	{Name: "call_beside_ticker", Chain: "net.peer sleep", Culprit: "peer", Resource: maybe(server)},
	{Name: "call_among_others", Chain: "net.peer cpu.user", Culprit: "peer", Resource: maybe(server)},
	{Name: "call_by_curl", Chain: "process.child net.peer sleep", Culprit: "peer", Resource: maybe(server)},
	{Name: "call_by_io_uring", Chain: "net.peer cpu.user", Culprit: "peer", Resource: maybe(server)},
	{Name: "full_socket", Chain: "net.backpressure sleep", Culprit: "reader", Resource: maybe(unixServer), Child: "net.backpressure sendto"},
	{Name: "full_socket_polled", Chain: "net.backpressure sleep", Culprit: "reader", Resource: maybe(unixServer)},
	{Name: "zero_window", Chain: "net.backpressure cpu.user", Culprit: "reader", Resource: maybe(server)},
}

var packets = []Incident{
	{Name: "dropped_syn", Chain: "net.retransmit", Resource: server, Long: true},
	{Name: "lost_request", Chain: "net.retransmit", Resource: server},
	{Name: "lost_answer", Chain: "net.retransmit", Culprit: maybe("peer"), Resource: eitherEnd},
	{Name: "slow_connect", Chain: "net.connect", Resource: farServer},
	{Name: "nagle", Chain: "net.nagle", Resource: server},
	{Name: "nagle_in_peer", Chain: "net.nagle", Culprit: maybe("peer"), Resource: eitherEnd},
	{Name: "dns_timeout", Chain: "net.dns", Resource: `127\.0\.0\.2:53`, Long: true},
}

var listeners = []Incident{
	{Name: "accept_overflow", Chain: "net.accept_queue", Culprit: "listener", Resource: server, Long: true},
	{Name: "stalled_connect", Chain: "net.accept_queue", Culprit: "listener", Resource: server},
	{Name: "unix_accept_overflow", Chain: "net.accept_queue sleep", Culprit: "listener", Resource: maybe(unixServer)},
	{Name: "late_accept", Chain: "net.accept_queue cpu.user", Culprit: "listener", Resource: maybe(server), Also: serverKnowsOfTheQueue},
}

var loops = []Incident{
	{Name: "loop_asleep", Chain: "runtime.scheduler"},
	{Name: "loop_in_fsync", Chain: "runtime.scheduler disk.sync", Resource: journal},
	{Name: "loop_awaits_thread", Chain: "lock.futex disk.sync", Culprit: ".+", Resource: journal},
	{Name: "lookup_in_executor", Chain: "net.dns", AnyPath: true, Culprit: maybe("python3"), Resource: `127\.0\.0\.2:53`, SharedThread: true},
}

var servers = []Incident{
	{Name: "redis_slow_script", Chain: "net.peer cpu.user", Culprit: "redis-server", Resource: maybe(server)},
	{Name: "nginx_slow_upstream", Chain: "net.peer net.peer sleep", Culprit: "upstream", Resource: maybe(server)},
	{Name: "postgres_row_lock", Chain: "net.peer lock.database net.peer sleep", Culprit: "batch-job", Resource: maybe(eitherEnd)},
	{Name: "postgres_lock_timeout", Chain: "net.peer lock.database net.peer sleep", TimedOut: true, Culprit: "batch-job", Resource: maybe(eitherEnd)},
	{Name: "postgres_wal", Chain: "net.peer disk.sync", Culprit: "postgres", Resource: `/.*/disk/.*/pg_wal/[0-9A-F]{24}`},
}

// A runtime's threads serve all of its requests, so one of them may be named or not.
var runtimes = []Incident{
	{Name: "go_gc", Chain: "runtime.gc", Culprit: maybe("goscenes"), SharedThread: true},
	{Name: "go_run_queue", Chain: "runtime.scheduler", Culprit: maybe("goscenes"), SharedThread: true},
	{Name: "go_mutex", Chain: "lock.futex sleep", Culprit: "goscenes", SharedThread: true},
	{Name: "go_pool", Chain: "lock.futex", Culprit: maybe("goscenes"), SharedThread: true},
	{Name: "go_stream_limit", Chain: "lock.pool net.peer", Beyond: "lock.futex sleep", Culprit: "goscenes", Resource: maybe(server), SharedThread: true},
	{Name: "go_timer_workers", Chain: "sleep", SharedThread: true},
	{Name: "go_rate_limit", Chain: "sleep", SharedThread: true},
	{Name: "go_deadline", Chain: "sleep", SharedThread: true},
	{Name: "go_semaphore_deadline", Chain: "lock.futex sleep", TimedOut: true, Culprit: "goscenes", SharedThread: true},
	{Name: "go_fan_out", Chain: "net.peer cpu.user", Culprit: "peer", Resource: maybe(server), SharedThread: true},
	{Name: "go_busy_peer", Chain: "net.peer cpu.user", Culprit: "peer", Resource: maybe(server), SharedThread: true},
	{Name: "go_slow_connect", Chain: "net.connect", Resource: farServer, SharedThread: true},
	{Name: "go_dropped_syn", Chain: "net.retransmit", Resource: server, Long: true, SharedThread: true},
	{Name: "go_lost_request", Chain: "net.retransmit", Resource: server, SharedThread: true},
	{Name: "node_gc", Chain: "runtime.gc", Culprit: maybe("node"), SharedThread: true},
	{Name: "node_loop_busy", Chain: "runtime.scheduler", SharedThread: true},
	{Name: "node_busy_peer", Chain: "net.peer cpu.user", Culprit: "peer", Resource: maybe(server), SharedThread: true},
	{Name: "node_slow_connect", Chain: "net.connect", Resource: farServer, SharedThread: true},
	{Name: "node_dropped_syn", Chain: "net.retransmit", Resource: server, Long: true, SharedThread: true},
	{Name: "node_lost_answer", Chain: "net.retransmit", Culprit: maybe("peer"), Resource: eitherEnd, SharedThread: true},
	{Name: "node_child", Chain: "process.child sleep", Culprit: "sleep", SharedThread: true},
	{Name: "node_async_fsync", Chain: "lock.futex disk.sync", Culprit: "node|libuv-worker", Resource: journal, SharedThread: true},
	{Name: "python_gc", Chain: "runtime.gc", Basic: true},
	{Name: "jvm_gc", Chain: "runtime.gc", Culprit: maybe("VM Thread")},
	{Name: "jvm_gc_log", Chain: "runtime.gc pipe.backpressure sleep", Culprit: "log-driver", Resource: maybe(fifo)},
}
