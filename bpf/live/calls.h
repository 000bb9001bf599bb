// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Whose calls count, the calls under way, and the histogram of those that ended.
#pragma once

#include "arguments.h"

// Each power of two has 64 buckets, up to 2^47 ns. internal/kernel/liveprobe/histogram.go agrees.
#define SUB_BITS 6
#define BUCKETS (42 << SUB_BITS)

const volatile u32 target_pid, collector_pid_ns;
const volatile bool wants_arguments;
// Calls of at least this many nanoseconds go to user space one by one. With 0, none does.
const volatile u64 long_above;
// The offset of the id in a g, or 0 if a frame's owner is not a g.
const volatile u32 goroutine_id_at;

// Set once every site is attached, and cleared before the first is detached.
volatile bool armed;
// Quicker calls cannot be among the slowest, so their arguments are not sent to user space.
volatile u64 sample_above;
// The target in the kernel's own numbering, once it has been seen.
u32 target_tgid;
// The depth of the collector's PID namespace.
u32 collector_level;
// The end of the latest long call for which the queue had no room.
u64 long_call_missed;
u64 buckets[BUCKETS];

struct tally {
	u64 hits, foreign_hits, begun, unmatched, lost, samples_lost, sum, max;
};

struct frame {
	u64 owner, depth;
};

struct call {
	u64 start; // 0 if it began before the probe
	u64 resumes_at;
	u64 restarting;
};

struct long_call {
	u64 start, end, goroutine, tid;
};

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 1024);
	__type(value, struct long_call);
} long_calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct tally);
} tallies SEC(".maps");

// The calls under way. One that ends by a panic, an exception or longjmp stays until it is evicted.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 32768);
	__type(key, struct frame);
	__type(value, struct call);
} calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct frame);
	__type(value, struct sample);
} captured SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 1024);
	__type(value, struct sample);
} samples SEC(".maps");

static const struct sample blank;

// A uprobe's program can be preempted, so even a CPU's own counters are shared.
#define ADD(counter, n) __sync_fetch_and_add(&(counter), n)

static __always_inline bool is_target(void)
{
	u32 tgid = bpf_get_current_pid_tgid() >> 32;

	if (target_tgid)
		return tgid == target_tgid;

	struct task_struct *task = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	u32 deepest = BPF_CORE_READ(pid, level);

	for (u32 level = 0; level < MAX_PID_LEVELS && level <= deepest; level++) {
		struct upid *upid = upid_at(pid, level);

		if (BPF_CORE_READ(upid, nr) == target_pid &&
		    BPF_CORE_READ(upid, ns, ns.inum) == collector_pid_ns) {
			collector_level = level;
			target_tgid = tgid;
			return true;
		}
	}
	return false;
}

// Counts a hit for the budget. Returns NULL if the hit is not to be timed.
static __always_inline struct tally *admit(bool wanted)
{
	u32 zero = 0;
	struct tally *tally = bpf_map_lookup_elem(&tallies, &zero);

	if (!tally || !armed)
		return NULL;
	if (!wanted || !is_target()) {
		ADD(tally->foreign_hits, 1);
		return NULL;
	}
	ADD(tally->hits, 1);
	return tally;
}

static __always_inline u64 bucket_of(u64 ns)
{
	u64 rest = ns >> SUB_BITS, shift = 0;

#pragma unroll
	for (int step = 32; step; step /= 2)
		if (rest >> step) {
			rest >>= step;
			shift += step;
		}
	return (shift << SUB_BITS) + (ns >> shift);
}

static __always_inline void begin(struct tally *tally, struct frame *frame, u64 resumes_at,
				  void *registers, u32 layout)
{
	ADD(tally->begun, 1);
	if (wants_arguments && !bpf_map_update_elem(&captured, frame, &blank, BPF_ANY)) {
		struct sample *sample = bpf_map_lookup_elem(&captured, frame);

		if (sample)
			read_arguments(registers, layout, sample);
	}

	struct call call = {.start = bpf_ktime_get_ns(), .resumes_at = resumes_at};

	if (bpf_map_update_elem(&calls, frame, &call, BPF_ANY))
		ADD(tally->lost, 1);
}

static __always_inline void queue_long_call(struct frame *frame, u64 start, u64 now)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct upid *upid = upid_at(BPF_CORE_READ(task, thread_pid), collector_level);
	struct long_call call = {.start = start, .end = now, .tid = BPF_CORE_READ(upid, nr)};

	if (goroutine_id_at && frame->owner)
		bpf_probe_read_user(&call.goroutine, sizeof(call.goroutine),
				    (void *)frame->owner + goroutine_id_at);
	if (bpf_map_push_elem(&long_calls, &call, 0))
		long_call_missed = now;
}

static __always_inline void end(struct tally *tally, struct frame *frame, u64 now)
{
	struct call *call = bpf_map_lookup_elem(&calls, frame);
	u64 start = call ? call->start : 0;

	bpf_map_delete_elem(&calls, frame);
	if (!start) {
		ADD(tally->unmatched, 1);
		return;
	}

	u64 ns = now > start ? now - start : 0, bucket = bucket_of(ns);

	// Keeps the compiler from checking one copy of the index and using another.
	asm volatile("" : "+r"(bucket));
	if (bucket >= BUCKETS)
		bucket = BUCKETS - 1;
	ADD(buckets[bucket], 1);
	ADD(tally->sum, ns);
	if (ns > tally->max)
		tally->max = ns;
	if (long_above && ns >= long_above)
		queue_long_call(frame, start, now);
	if (!wants_arguments)
		return;
	if (ns >= sample_above) {
		struct sample *sample = bpf_map_lookup_elem(&captured, frame);

		if (sample)
			sample->duration = ns;
		if (!sample || bpf_map_push_elem(&samples, sample, 0))
			ADD(tally->samples_lost, 1);
	}
	bpf_map_delete_elem(&captured, frame);
}
