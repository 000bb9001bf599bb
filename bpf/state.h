// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Settings, maps and per-thread state, shared by every group of probes.
#pragma once

#include "core_fixes.h"
#include "records.h"

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL

// Tasks and names are announced again this often, so that a reader who joined
// late, lost records or forgot old ones learns them anew.
#define ANNOUNCE_EVERY (5 * SECOND)

#define MAX_SYSCALLS 512

// The low bits of a syscall's shape say what it waits on, and the high bits how it passes bytes.
// internal/model/syscalls has the table.
enum shape {
	WAITS_ON_FD = 1,
	WAITS_ON_FUTEX,
	WAITS_ON_POLL,
	WAITS_ON_SELECT,
	WAITS_ON_EPOLL,
	WAITS_ON_TASK, // such as a child: only a task ends the wait, and there is no object to
		       // record
	WAITS_ON_FILE_LOCK,
	WAITS_TO_ACCEPT,
	SENDS_SIGNAL, // which never waits
	WAITS_TO_SYNC,
	WAITS_MASK = 0x0f,
	BYTES_FLAT = 0x10,
	BYTES_IOVEC = 0x20,
	BYTES_MSGHDR = 0x30,
	BYTES_MASK = 0x30,
	TAKES_IN = 0x40, // a read or an accept
	IS_PRCTL = 0x80,
};

const volatile u32 collector_pid;
const volatile u32 ring_bytes; // of each ring buffer
const volatile u32 ring_mask;  // the number of ring buffers, less one
const volatile bool watch_node;
const volatile bool watch_executables;
const volatile bool read_headers;
const volatile bool read_memory_at_ticks;
const volatile bool counting;	 // metrics are wanted
const volatile bool no_timeline; // only metrics are wanted
const volatile u8 shapes[MAX_SYSCALLS];

// In the order of probe.Groups.
enum group { SCHEDULER, SOCKETS, TCP, BLOCK, MEMORY, LOCKS, SYSCALLS, GROUPS };

// When each group was last attached, or 0 while it is detached. What a group noted before that time
// is stale.
volatile u64 attached[GROUPS];

// Detail that the governor has shed.
volatile bool sheds_untraced, sheds_go_queues, sheds_tcp, sheds_short_spans, sheds_busy_threads;

// Changes whenever user space has answered a question (see questions below), so that each thread
// looks up the maps of identity.h again.
volatile u32 answers;

enum phase { RUNNING = 1, WAITING, DOZING };
enum language { LANGUAGE_PENDING, LANGUAGE_OTHER, LANGUAGE_GO };

struct binary {
	u64 inode, size;
	u32 device, generation;
};

struct process_key {
	u64 pid, started;
};

// One start of a program. Its threads and forked workers share it, and so its addresses.
struct program_key {
	struct process_key family;
	u64 exec_id;
};

// A function, counted from the start of a program's code.
struct code {
	u32 offset, size;
};

// Where V8 lies in one binary.
struct v8_layout {
	// Every pause for garbage collection has one of these on its stack.
	struct code gc_entries[2];
};

// Where the Go runtime of one binary keeps the fields that the probes read.
struct go_layout {
	u16 g_m, g_goid, g_status, g_reason, g_switches, g_sleep_when, g_sched_sp;
	u16 g_waiting, sudog_waitlink, timer_when, timer_arg;
	u16 m_g0, m_curg, m_procid, m_p;
	u16 p_runqhead, p_runq, p_runnext, p_link, p_timers;
	u8 is_go;
	u8 counts_syscalls; // entering a syscall advances g_switches
	u8 parks[64];
};

// Where a PostgreSQL server has two variables, counted from the start of its code; see
// internal/host/pgbinary.
struct postgres_layout {
	u32 wait_event, written;
};

// What user space has found in one binary. The part of a runtime that the binary lacks is zero.
struct runtime_layout {
	u8 is_python; // it has CPython in it, or links libpython; see cpython.h
	struct v8_layout v8;
	struct postgres_layout postgres;
	struct go_layout go;
};

// The part of a g from its status on. Each read of user memory is costly, so all of this is fetched
// in one. internal/host/gobinary checks that it covers the fields that are needed.
struct g_state {
	u32 status, stack_lock;
	u64 id, next;
	u8 rest[40];
};

// The start of Go's hchan. internal/host/gobinary checks that a binary's is the same.
struct go_channel {
	u64 count, capacity, buffer;
	u16 element_size;
	u32 closed;
	u64 timer, element_type, send_index, receive_index;
	u64 first_receiver, last_receiver, first_sender;
};

// What a goroutine that is parked on channels waits for.
struct go_select {
	u64 due;  // when the first timer among them is, on the program's clock, or 0
	u64 full; // the channel for AWAITS_ROOM
	u8 awaits;
};

// A goroutine that has parked, on its way to the list of goparked.h.
struct noted_park {
	u64 g, id, time;
	u64 timer, deadline; // when each is due, or 0
	u64 full;	     // the full channel that it waits to send to, or 0
	u8 switches, sleeps;
};

#define MAX_NOTED 4
#define MAX_NEW_TIMERS 16

// The process context that an SDK publishes; see internal/host/otelcontext.
struct context {
	u64 instance;
	s64 offset;
	u32 slot;
	u32 has_threads;
};

// Where one JVM keeps its threads; see internal/host/jvm. It is zero if there are no virtual
// threads.
struct jvm_layout {
	s16 java_thread; // from the thread pointer to the pointer to the thread's JavaThread
	u16 osthread, thread_obj, vthread, monitor_owner_id; // in a JavaThread
	u16 osthread_id;
	u16 eetop; // in a java.lang.Thread
	u16 is_colored;
};

// The state of a thread that may carry virtual threads; see carrier.h.
struct carrier {
	u64 java_thread; // 0 until it is found
	u64 vthread;	 // the OopHandle of the Thread that it runs
	u64 own_id;	 // Java's id for the carrier itself
	u64 mounted;	 // Java's id for its virtual thread, or 0
	u64 looked;
	struct jvm_layout jvm;
};

// Where one CPython keeps its state; see internal/host/cpython. It is zero if that cannot be read.
struct interpreter {
	u64 collecting, gil_holder; // addresses
	u64 thread_id;		    // in a PyThreadState
};

// How often a thread has asked about its program, and when it may ask again; see program.h.
struct asking {
	u64 next;
	u32 count;
};

// A pointer to a task, and the id that proves that it still points at the same task.
struct task_ref {
	u64 task;
	u32 global_tid;
};

// A thread's last attempt to take a file lock, if that failed; see filelock.h.
struct lock_attempt {
	u64 inode; // 0 if there is none
	u64 file;  // the file's number in records
	u64 time, cpu_time;
	struct party holder; // it has no name if it is not known
	u8 is_behind_reader;
};

// 32 bytes of text that say what a metric's label stands for, such as a device's name.
struct caption {
	u64 words[4];
};

// A thread's state for the metrics; see metrics/.
struct thread_tally {
	u64 owner;
	u64 idle;    // the total time that it has waited for work
	u64 file;    // the file of the open wait
	u64 entered; // when the syscall in progress began
	s16 nr;
	u8 on_mutex;
	struct caption names; // the thread's name, and that of its last waker
	u64 ancestor, watched, reclaim_since;
	// The last large allocation: its address, caller and time.
	u64 allocation, allocation_site, allocated;
};

// An adaptive sampling rate: the chance of taking a stack falls as events grow frequent.
struct odds {
	u64 since;
	u32 seen, taken, one_in;
};

// A thread's state for the profiler; see profile/.
struct profiler_state {
	struct odds odds;
	u64 since; // the start of the open wait, if its stack was taken
	// The Go thread as it was at the profiler's last look.
	u64 looked, g, parked;
	u8 switches;
};

// A transfer_record without the ids.
struct short_transfer {
	struct header h;
	u64 object;
	s32 result;
	u32 reserved;
};

// A request that a goroutine has read, and that is not on record yet; see deferred.h.
struct deferred {
	u64 g; // 0 if there is none
	u64 sk;
	u64 looked; // the thread's last look before the read
	struct short_transfer request;
	struct short_transfer answer; // the last send; its time is 0 if there was none
};

// The state of a watched thread. A task is a target exactly when it has one.
struct thread {
	// What every probe reads comes first, so that a quiet probe touches few cache lines.
	u8 phase;
	u8 busy; // a probe is changing this state, and a tick must leave it alone
	u8 language;
	u8 is_sysmon;	 // it is the Go runtime's sysmon
	u8 traced;	 // its process sends spans
	u8 networked;	 // it has used an IP socket
	u16 allowance;	 // the short records that it may still write, while it is thinned
	u32 answers;	 // the global answers, when it last read the maps
	u16 left_cpu;	 // the CPU that it has lent, or on which it began to doze
	u8 withheld;	 // the last run was not recorded
	u8 is_graceless; // it found its grace spent, in this allowance's period
	u8 slot;	 // the index in run.calls of the syscall in progress
	u8 is_profiled;	 // the profiler samples its waits
	u8 dozes_blocked;
	u8 is_carrier;
	u16 dozes;	// how often it has dozed in this allowance's period
	u16 slow_calls; // those recorded in that period beyond the allowance; see turnaround.h
	u64 since;	// when the open run or wait began
	u64 allowed;	// when the allowance was renewed
	u64 woken;	// when it was woken, or 0
	u64 dozed;	// when it left its CPU, with its run still open; see doze.h
	u64 lent;	// when it lent left_cpu with its run still open, or 0; see sched.bpf.c
	u64 lent_ns;	// how much of the open run it has lent
	u64 minor_faults, major_faults;
	u64 reclaim_since; // 0 outside reclaim
	u64 reclaim_ns;
	struct task_ref preemptor;
	u64 left; // the scheduler's clock when the open wait began
	u64 utime, stime;
	u64 m, p, g, goid;     // Go's thread, last processor and current goroutine
	u64 looked, sighted;   // when it was last looked at, and last reported a goroutine
	u64 empty_socket;      // the socket that has just returned EAGAIN
	u64 recorded;	       // when it last read a request that was recorded for the sample
	u64 quick_g, quick_at; // the last goroutine to have the thread with no record, and when
	u64 unscanned_until;   // Go's queues are not read until then; see goqueue.h
	u64 swept, sweep_at;   // its last sweep of parked goroutines, and its next; see goparked.h
	u64 hectic_until;      // how far ahead of the clock its Go scheduler's activity has run
	u64 hectic_since, loaded; // see share_load
	u64 resumed;		  // when it last woke from idleness; 0 while it is idle
	u8 noted_count, new_timer_count;
	u32 quick_count; // the quick requests since recorded
	struct deferred deferred;

	u16 stime_share;  // the share of ticks in syscalls, out of 65535: a running mean
	u8 was_faulting;  // the last run had page faults
	u32 fault_cost;	  // the recent nanoseconds for each page fault
	u64 announced;	  // when its task record was last written
	u64 credentials;  // the struct cred that was last announced
	u64 call_since;	  // 0 outside syscalls
	u64 epoll;	  // one more than the descriptor of the open wait's epoll, or 0
	u64 client_epoll; // the same for the epoll in which a database backend awaits its client
	u64 contended;	  // the kernel lock that it is about to wait for
	u64 awaited_disk;
	struct lock_attempt lock_attempt;
	struct wait_record wait;
	struct run_record run;

	u64 throttled_queue, throttled_before;
	u64 quota;	     // the task_group that throttles it
	u64 disk, disk_used; // the gendisk that it last submitted to, and when
	u64 dirtied_disk;
	u64 refaulted; // when it last read back a page that a target's reclaim had dropped
	struct thread_tally tally;
	struct profiler_state profiler;

	u32 own_tid;		   // in its own PID namespace
	struct process_key family; // the process that started its program; see GRACE
	struct context context;
	u64 trace, span; // the ids at the last look; of the trace id, the last 8 bytes

	struct binary binary;
	struct runtime_layout layout;
	u64 mcall_slot, last_parked; // where Go saves the g that parks, and the last such g
	u8 last_parked_switches;
	u8 was_full; // empty_socket refused a send
	struct asking asking;
	struct carrier carrier;
	struct interpreter interpreter;

	// Scratch space, for which the 512 bytes of stack on older kernels have no room.
	struct g_state fetched;
	u64 m_words[8];
	struct go_channel channel;
	struct go_select select;
	struct noted_park noted[MAX_NOTED];
	u64 new_timers[MAX_NEW_TIMERS];
	u64 waiter, waiter_deadline; // the goroutine that a timer has led to; see gotimers.h
	struct goroutine_record departure, arrival;
	struct transfer_record transfer;
};

// The cost of a group on one CPU. Every run of its programs is counted, and some are timed.
struct meter {
	u64 runs, timed, ns;
	u32 runs_at_drain, drain;
};

// Caches a task's ids in the collector's PID namespace, which take a dozen reads to find.
struct cached_ids {
	u64 task, started;
	u32 pid, tid;
};

#define CACHED_RIVALS 8

struct cpu {
	struct meter meters[GROUPS];
	u64 muted;	       // the running task, if it has no allowance; forgotten at each timer
	u64 open_since;	       // the start of a target's run that is not yet recorded
	u64 lost;	       // records for which the ring buffer had no room
	u64 unwatched;	       // threads for which the kernel had no storage
	u64 switched;	       // when this CPU last switched tasks
	u64 resumed;	       // when it last switched to a recorded thread
	struct task_ref hog;   // the task that lately ran longest here
	u64 hog_ran, hog_left; // for how long, and when it left
	u64 stolen, stolen_read; // the steal time at the last reading, and when that was
	u64 listener;		 // the listener of the handshake that is being completed
	u32 in_timer;
	struct cached_ids rivals[CACHED_RIVALS];
};

#include "threads.h"

// The verifier walks a global function once, however many paths call it. Such a function cannot be
// given these pointers, so it looks them up.
#define FIND_THREAD(task, t)                                                                       \
	struct task_struct *task = current_task();                                                 \
	struct thread *t = thread_of(task)

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct cpu);
} cpus SEC(".maps");

// A ring buffer has one lock, so the CPUs are spread over several. internal/kernel/rings sets their
// number and size, and merges them.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_RINGBUF);
			__uint(max_entries, 1 << 16);
		});
} records SEC(".maps");

enum about { ABOUT_BINARY, ABOUT_CONTEXT, ABOUT_LOAD, ABOUT_JVM, ABOUT_PYTHON };

struct question {
	struct binary binary;
	struct process_key process;
	u32 about;
	// Only the questions of program.h have the rest, and they have no binary.
	u32 own_tid;
	u64 thread_pointer;
	struct program_key program;
};

// Asks user space to fill in a map of identity.h, or to check the load. Unlike records, this buffer
// wakes its reader: until the answer comes, a Go program's goroutines are invisible.
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 18);
} questions SEC(".maps");

static __always_inline struct cpu *this_cpu(void)
{
	u32 zero = 0;

	return bpf_map_lookup_elem(&cpus, &zero);
}

// The verifier turns this lookup into a few instructions, with no call.
static __always_inline void *this_ring(void)
{
	u32 index = bpf_get_smp_processor_id() & ring_mask;

	return bpf_map_lookup_elem(&records, &index);
}

static __always_inline u8 shape_of(long nr)
{
	u64 index = nr;

	// Older verifiers need the bound checked on the very register that is used.
	barrier_var(index);
	return index < MAX_SYSCALLS ? shapes[index] : 0;
}

static __always_inline u64 elapsed(u64 from, u64 to)
{
	return to > from ? to - from : 0;
}

// The position of the lowest set bit, with no branch for the verifier to follow.
static __always_inline u32 lowest_bit(u64 x)
{
	x = (x & -x) - 1;
	x -= x >> 1 & 0x5555555555555555;
	x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
	return ((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

static __always_inline void set_busy(struct thread *t)
{
	t->busy = true;
	barrier();
}

static __always_inline void clear_busy(struct thread *t)
{
	barrier();
	t->busy = false;
}

static __always_inline u64 read_user_word(u64 address)
{
	u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}
