// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The syscall group: exact system time, and a count and a time for each call.
// Nothing is emitted per call; the totals leave with the run.
#include "connection.h"
#include "look.h"
#include "metrics/calls.h"
#include "wait.h"

// Returns the run's slot for this call: an existing slot, the first free one, or MAX_CALLS if all
// are taken.
static __always_inline u32 find_slot(struct run_record *run, s16 nr, s32 fd)
{
	u32 i;

	for (i = 0; i < MAX_CALLS && i < run->h.detail; i++)
		if (run->calls[i].nr == nr && run->calls[i].fd == fd)
			break;
	return i;
}

SEC("tp_btf/sys_enter")
int PROBE(SYSCALLS, on_enter, struct pt_regs *regs)
{
	struct task_struct *task = current_task();
	struct thread *t = running_thread(task);

	if (!t || !attached[SYSCALLS])
		return 0;
	set_busy(t);

	u64 now = bpf_ktime_get_ns();
	s16 nr = syscall_of(task, regs);

	if (counting) {
		t->tally.entered = now;
		t->tally.nr = nr;
	}
	if (no_timeline) {
		t->contended = 0;
		clear_busy(t);
		return 0;
	}
	if (shape_of(nr) & IS_PRCTL)
		notice_publication(t, task, regs);
	// Clear these, or one missed end probe would mark every later wait.
	t->call_since = t->contended = t->reclaim_since = 0;
	look(t, task, now, shape_of(nr) & TAKES_IN ? AT_READ : AT_SYSCALL);

	// Find the slot after the look. Otherwise the verifier walks the look once for each slot.
	s32 fd = shape_of(nr) & BYTES_MASK ? SYSCALL_ARG0(regs) : -1;
	u32 slot = find_slot(&t->run, nr, fd);

	if (slot == MAX_CALLS || elapsed(t->since, now) > MAX_MIXED_RUN) {
		cut_run(t, task, now, NO_TICK);
		slot = 0;
	}
	barrier_var(slot);

	struct call *call = &t->run.calls[slot & (MAX_CALLS - 1)];

	if (slot == t->run.h.detail) {
		*call = (struct call){.nr = nr, .fd = fd};
		t->run.h.detail++;
	}
	call->count++;
	t->slot = slot;
	t->call_since = now;
	clear_busy(t);
	return 0;
}

SEC("tp_btf/sys_exit")
int PROBE(SYSCALLS, on_exit, struct pt_regs *regs, long result)
{
	struct task_struct *task = current_task();
	struct thread *t = running_thread(task);

	if (!t || !(t->call_since || (counting && t->tally.entered)))
		return 0;
	set_busy(t);

	u64 now = bpf_ktime_get_ns();

	if (counting)
		count_call(t, task, regs, result, now);
	if (no_timeline || !t->call_since) {
		clear_busy(t);
		return 0;
	}

	u8 on = shape_of(t->run.calls[t->slot & (MAX_CALLS - 1)].nr) & WAITS_MASK;

	charge_call(t, now);
	t->call_since = 0;
	if (on == WAITS_TO_ACCEPT && result >= 0)
		report_accept(t, task, result, now);
	if (on == WAITS_ON_EPOLL)
		t->run.polled = at_most(elapsed(t->since, now), ~0ULL) | 1;
	t->looked = now; // a goroutine keeps its thread through a syscall
	if (elapsed(t->since, now) > MAX_MIXED_RUN)
		cut_run(t, task, now, NO_TICK);
	clear_busy(t);
	return 0;
}
