// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The records of timeline format 1, as docs/timeline.md describes them and
// internal/model/record reads them. Users store these bytes: add types, flags and
// trailing fields, and never move one.
#pragma once

#include "kernel.h"

enum record_type {
	RECORD_RUN = 1,
	RECORD_WAIT,
	RECORD_TASK,
	RECORD_EXIT,
	RECORD_NAME,
	RECORD_ENDPOINTS,
	RECORD_TRANSFER,
	RECORD_BLOCK,
	RECORD_GOROUTINE,
	RECORD_CONTEXT,
	RECORD_STALL,
	RECORD_CONNECTION,
};

struct header {
	u16 size; // of the whole record
	u8 type;
	u8 detail; // its meaning depends on the type
	u16 cpu;
	u16 flags; // their meaning depends on the type
	u32 pid, tid;
	u64 time; // when the event ended
	u64 duration;
};

// One syscall's share of a run.
struct call {
	s16 nr;
	u16 count;
	s32 fd; // for the read and write families, else -1
	u32 ns; // on the CPU
};

#define MAX_CALLS 8

enum run_flags {
	RUN_TIMED = 1,	    // system_ns comes from the syscall probes, not from ticks
	RUN_TICK = 2,	    // the run ends at a scheduler tick
	RUN_COLLECTING = 4, // that tick found the thread in a garbage collector
	RUN_SPARSE = 8,	    // short slices and socket calls around it were left out
	RUN_LENT = 16,	    // the record has lent_ns in place of calls
};

// detail: the number of calls.
struct run_record {
	struct header h;
	u32 system_ns, fault_ns;
	u32 minor_faults, major_faults;
	u32 polled; // how far into the run the last epoll call returned; 0 if none did
	union {
		struct call calls[MAX_CALLS];
		u32 lent_ns; // the part of the duration in which it was briefly preempted
	};
};

enum wait_flags {
	WAIT_PREEMPTED = 1 << 0,
	WAIT_THROTTLED = 1 << 1,
	WAIT_UNINTERRUPTIBLE = 1 << 2,
	WAIT_IO = 1 << 3,
	WAIT_STOPPED = 1 << 4,
	WAIT_TIMER = 1 << 5,	 // a timer ended it
	WAIT_SYNC_FILE = 1 << 6, // the file is open with O_SYNC or O_DSYNC
	WAIT_WAKER = 1 << 7,	 // parties has the waker, quota's spender or lock's holder
	WAIT_RIVAL = 1 << 8,	 // parties has, after any waker, the task that had the CPU
	WAIT_KERNEL_RIVAL = 1 << 9,
	WAIT_INHERITED = 1 << 10,      // it began before the thread was watched
	WAIT_OUTPUT = 1 << 11,	       // a poll for room to write
	WAIT_CONNECTING = 1 << 12,     // the socket is not connected yet
	WAIT_KERNEL_LOCK = 1 << 13,    // for a mutex or a semaphore of the kernel's
	WAIT_RECLAIM = 1 << 14,	       // for want of memory
	WAIT_IN_TRANSACTION = 1 << 15, // of a database backend, which has written in it
};

enum object_kind {
	OBJECT_UNKNOWN,
	OBJECT_NOTHING, // a poll of no descriptors
	OBJECT_FILE,
	OBJECT_SOCKET,
	OBJECT_PIPE,
	OBJECT_OTHER, // an eventfd, a terminal, or descriptors of several kinds
	OBJECT_FUTEX,
	OBJECT_CGROUP,
	OBJECT_DATABASE_LOCK,
};

struct party {
	u32 pid, tid;
	char comm[16];
};

// detail: the object's kind.
struct wait_record {
	struct header h;
	u64 queued; // the last part of the duration, which was spent runnable
	u64 object;
	s16 nr;
	u16 timeout_ms; // of an epoll wait; 0 if it has none, or a longer one
	s32 fd;
	struct party parties[2];
};

enum task_flags {
	TASK_GO = 1,	    // the program is written in Go
	TASK_EXEC = 2,	    // the process has just replaced its program
	TASK_NESTED = 4,    // its PID namespace lies below the collector's
	TASK_UNSCANNED = 8, // the probes do not read its Go queues for now
};

struct task_record {
	struct header h;
	u64 started; // of the process
	u64 cgroup, cpu_cgroup;
	u32 parent;
	u32 own_pid, own_tid; // as the task's own PID namespace numbers it
	u32 pid_ns;
	char comm[16];
	char host[64];
	u64 instance; // a hash of the service.instance.id that it publishes, or 0
	u32 uid, euid;
	u64 net_ns; // 0 for the host's
};

#define NAME_BYTES 256
#define NAME_PART 128

enum name_flags { NAME_TRUNCATED = 1 };

// The parts of a path, last first, each ended by a NUL.
struct name_record {
	struct header h;
	u64 object;
	char parts[NAME_BYTES + NAME_PART];
};

// Which end of a TCP connection a socket is.
enum side { SIDE_UNKNOWN, SIDE_ACCEPTED, SIDE_DIALED };

// detail: the address family. flags: the socket type.
struct endpoints_record {
	struct header h;
	u64 object;
	u16 local_port, remote_port;
	union {
		u32 path_len;
		u32 side; // of an IP socket
	};
	union {
		struct {
			u8 local[16], remote[16];
		} ip;
		char path[108];
	};
	u32 reserved;
	u64 mate; // a Unix socket's other end, once that is accepted
};

enum transfer_flags {
	TRANSFER_SEND = 1,
	TRANSFER_REQUEST = 2, // the bytes begin an HTTP/1 request
	TRANSFER_TRACE = 4,   // the record includes the trace and span ids
	TRANSFER_NAGLED = 8,  // the send left a short segment held for an ACK
	TRANSFER_LOOKUP = 16, // a datagram to port 53, from a socket that is not connected
};

// duration: how long received bytes had lain unread, where that is known.
struct transfer_record {
	struct header h;
	u64 object;
	s32 result;
	u32 turnaround_us;		// of a slow exchange that the call ends; see turnaround.h
	char trace_id[32], span_id[16]; // in hexadecimal
};

enum block_flags {
	BLOCK_OWNED = 1,   // no target submitted it; the record includes the owner
	BLOCK_CARRIED = 2, // a kernel thread submitted it, and the owner dirtied the file
};

// detail: the REQ_OP_* operation.
struct block_record {
	struct header h;
	u32 bytes;
	u32 reserved;
	char device[16];
	struct party owner;
};

enum sighting {
	GOROUTINE_ARRIVED = 1,
	GOROUTINE_LEFT,
	GOROUTINE_PASSED, // it came and went between two looks
	GOROUTINE_STAYS,
	GOROUTINE_READIED, // woken by the running goroutine, whose id is in object
	GOROUTINE_EXPIRES, // it waits on a context, whose deadline is in object
	GOROUTINE_FREED, // the full channel that it waited to send to was taken from in the stretch
};

enum sighting_flags {
	SIGHTING_PROMPT = 1,  // it came at the stretch's very end, or left at its very start
	SIGHTING_OWNS = 2,    // no other goroutine has a claim to the stretch
	SIGHTING_ROAMING = 4, // it may have run on another thread of the process
	SIGHTING_SENDING = 8, // the socket was full, not empty
	SIGHTING_LATE = 16,   // it was found parked, and may have run before the stretch instead
};

// What the channels are that a goroutine waits on. A signal is an unbuffered chan struct{} that it
// receives from, such as a context's.
enum awaits {
	AWAITS_TIMER = 1,
	AWAITS_SIGNAL = 2,
	AWAITS_SECOND_SIGNAL = 4,
	AWAITS_ROOM = 8,   // to send to a buffered channel that is full
	AWAITS_OTHER = 16, // any other channel, or more of them than were read
	AWAITS_TOKEN = 32, // one of those is a buffered chan struct{} that is empty
};

// Why a goroutine is parked. internal/host/gobinary maps each binary's wait reasons to these.
enum park {
	PARK_UNKNOWN,
	PARK_NETWORK,
	PARK_SLEEP,
	PARK_LOCK,
	PARK_CHANNEL,
	PARK_GC,
	PARK_RUNNABLE,
	PARK_DEAD,
};

// detail: the sighting. duration: the stretch since the last look at the thread. In a JVM, the
// record is about a virtual thread; see carrier.h.
struct goroutine_record {
	struct header h;
	u64 id;
	u64 object;  // when its timer is due, or the socket that it found empty
	u8 park;     // why it left; on arrival, why it last parked
	u8 switches; // how often it has stopped running, modulo 256
	u8 awaits;   // if it left to wait on channels; 0 if they are not known
	u8 reserved[5];
};

// The thread is in another span than at the last look. If the ids are all zero, it is in no span.
struct context_record {
	struct header h;
	u64 ids[3]; // the 16 bytes of the trace id, then the 8 of the span id
};

enum stall {
	STALL_RECLAIM = 1, // on the CPU, freeing or compacting memory
	STALL_STEAL,	   // the hypervisor had the CPU
	STALL_DISK,	   // the wait that ends at the same time was for this device
};

// A stall is lost time that a thread's slices do not show. detail: the enum stall.
struct stall_record {
	struct header h;
	u64 amount; // the part of the duration that the stall took
	u64 cgroup; // the cgroup of the memory controller
	char device[16];
};

enum connection_event {
	CONNECTION_OPENED = 1, // duration: from the first SYN until it succeeded or failed
	CONNECTION_ACCEPTED,   // duration: in the accept queue, where that is known
	CONNECTION_RESENT,     // duration: since a segment came while bytes were unsent, if one has
	CONNECTION_OVERFLOWED, // the local listener that it goes to had a full queue
	CONNECTION_NAGLED,     // duration: a short segment was held until this ACK
	CONNECTION_WINDOW_SHUT, // duration: the peer had no room for what was unsent
	CONNECTION_ANSWERED,	// by a local peer that is not a target
};

// detail: the event. pid and tid are set only for CONNECTION_OPENED and CONNECTION_ACCEPTED.
struct connection_record {
	struct header h;
	u64 object;
	union {
		struct party peer;
		u64 listener; // the listener that accepted it, or that was full
	};
};
