// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Runs: the slices that a thread spends on a CPU. A run is cut at a switch, at a
// scheduler tick, and at a syscall once it is a millisecond old, so that no
// slice mixes much work of different kinds and none stays unrecorded for long.
#pragma once

#include "identity.h"
#include "meter.h"
#include "metrics/waits.h"

#define MAX_MIXED_RUN MILLISECOND
#define FIRST_FAULT_COST 500

// What a tick interrupted.
enum tick { NO_TICK, TICK_USER, TICK_SYSCALL, TICK_EXCEPTION, TICK_GC };

static __always_inline u32 at_most(u64 value, u64 limit)
{
	if (limit > 0xffffffff)
		limit = 0xffffffff;
	return value < limit ? value : limit;
}

// The system time of a run with no tick, by what the thread's ticks have lately found.
static __always_inline u32 sampled_system_time(struct thread *t, u64 duration)
{
	return at_most(duration * t->stime_share >> 16, duration);
}

// Adds the time so far of the syscall in progress to the run.
static __always_inline void charge_call(struct thread *t, u64 now)
{
	u32 ns = at_most(elapsed(t->call_since, now), ~0ULL);

	t->run.calls[t->slot & (MAX_CALLS - 1)].ns += ns;
	t->run.system_ns += ns;
}

static __always_inline void begin_run(struct thread *t, u64 now)
{
	t->phase = RUNNING;
	t->withheld = false;
	t->lent = t->lent_ns = 0;
	t->since = now;
	t->run.system_ns = 0;
	t->run.polled = 0;
	t->run.h.detail = 0;
	if (t->reclaim_since)
		t->reclaim_since = now;
	if (t->call_since) {
		struct call open = t->run.calls[t->slot & (MAX_CALLS - 1)];

		t->run.calls[0] = (struct call){.nr = open.nr, .fd = open.fd};
		t->run.h.detail = 1;
		t->slot = 0;
		t->call_since = now;
	}
}

// The kernel has a tracepoint where a page fault begins but none where it ends, so the time in
// faults is sampled. What a tick interrupted stands for its whole run, and a run with no tick is
// charged what faults have lately cost this thread.
static __always_inline u32 fault_time(struct thread *t, u64 faults, u64 room, u8 tick)
{
	// The kernel counts a fault only when it ends, and a huge page's can outlast a tick.
	bool faulting = faults || t->was_faulting;

	t->was_faulting = faults || tick == TICK_EXCEPTION;
	if (!faulting)
		return 0;
	if (tick == NO_TICK || tick == TICK_SYSCALL)
		return at_most(faults * t->fault_cost, room);

	u32 ns = tick == TICK_EXCEPTION ? at_most(room, room) : 0;

	if (faults >= 16)
		t->fault_cost = (3ULL * t->fault_cost + ns / faults) / 4;
	return ns;
}

static __always_inline void report_reclaim(struct thread *t, struct task_struct *task, u64 now)
{
	u64 amount = t->reclaim_ns + (t->reclaim_since ? elapsed(t->reclaim_since, now) : 0);

	if (!amount || no_timeline)
		return;
	t->reclaim_ns = 0;

	u64 cgroup = name_cgroup((u64)memory_cgroup(task), now);
	struct stall_record *r = begin_stall(t, STALL_RECLAIM, t->since, now, amount);

	if (!r)
		return;
	r->cgroup = cgroup;
	bpf_ringbuf_submit(r, BPF_RB_NO_WAKEUP);
}

static __always_inline void emit_run(struct run_record *r)
{
	u64 calls = r->h.detail;

	barrier_var(calls);
	if (r->h.flags & RUN_LENT)
		emit(&r->h, __builtin_offsetof(struct run_record, lent_ns) + sizeof(r->lent_ns));
	else if (calls <= MAX_CALLS)
		emit(&r->h,
		     __builtin_offsetof(struct run_record, calls) + calls * sizeof(struct call));
}

static __noinline void end_run(struct thread *t, struct task_struct *task, u64 now, u8 tick)
{
	struct run_record *r = &t->run;
	u64 duration = elapsed(t->since + t->lent_ns, now); // on the CPU
	// The syscall probes have timed the run only if they were attached before it began.
	bool timed = attached[SYSCALLS] && attached[SYSCALLS] <= t->since;

	if (!t->announced || elapsed(t->announced, now) > ANNOUNCE_EVERY ||
	    t->credentials != (u64)FIELD(task, real_cred)) {
		announce(t, task, now, 0);
		if (counting)
			note_name(t, task);
	}
	if (!attached[MEMORY])
		t->reclaim_since = 0;
	report_reclaim(t, task, now);

	if (!timed) {
		t->call_since = 0;
		r->h.detail = 0;
		if (tick == NO_TICK)
			r->system_ns = sampled_system_time(t, duration);
		else
			r->system_ns = tick == TICK_SYSCALL ? at_most(duration, duration) : 0;
	} else if (t->call_since) {
		charge_call(t, now);
	}
	if (tick != NO_TICK)
		t->stime_share = (7U * t->stime_share + (tick == TICK_SYSCALL ? 65535 : 0)) / 8;

	r->minor_faults = FIELD(task, min_flt) - t->minor_faults;
	r->major_faults = FIELD(task, maj_flt) - t->major_faults;
	t->minor_faults = FIELD(task, min_flt);
	t->major_faults = FIELD(task, maj_flt);
	if (counting)
		count_faults(t);
	if (no_timeline)
		return;
	r->fault_ns = fault_time(t, (u64)r->minor_faults + r->major_faults,
				 elapsed(r->system_ns, duration), tick);
	r->h.cpu = t->lent == now ? t->left_cpu : bpf_get_smp_processor_id();
	r->h.flags = (timed ? RUN_TIMED : 0) | (tick != NO_TICK ? RUN_TICK : 0) |
		     (tick == TICK_GC ? RUN_COLLECTING : 0) | (is_sparse(t) ? RUN_SPARSE : 0);
	r->h.time = now;
	r->h.duration = elapsed(t->since, now);
	if (t->lent_ns && !timed) {
		r->h.flags |= RUN_LENT;
		r->lent_ns = at_most(t->lent_ns, ~0ULL);
	}
	t->withheld = duration < SHORT && !spend_allowance(t);
	if (!t->withheld)
		emit_run(r);
}

static __always_inline void cut_run(struct thread *t, struct task_struct *task, u64 now, u8 tick)
{
	struct cpu *cpu = this_cpu();

	end_run(t, task, now, tick);
	begin_run(t, now);
	if (cpu)
		cpu->open_since = now;
}
