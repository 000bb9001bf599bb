// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A busy process that sends no spans, such as a database, soon spends its allowance. Nearly all its
// slices are then left out, so it would be a waste to describe them. Such a thread dozes: a switch
// only notes the time. A wait that proves long is described later, together with the run before it,
// since the task stays in the same syscall until it runs again.
#pragma once

#include "wait.h"

// A shorter wait of a dozing thread is left out.
#define MAX_DOZE (500 * MICROSECOND)

// Returns whether the thread's allowance is spent, and nothing else wants its short slices.
static __always_inline bool is_drowsy(struct thread *t, u64 now)
{
	return !t->allowance && (t->is_graceless || !t->networked) &&
	       t->language == LANGUAGE_OTHER && !t->is_profiled && sheds_untraced && !counting &&
	       !attached[SYSCALLS] && t->answers == answers && now - t->allowed < ALLOWANCE_PERIOD;
}

// Returns whether the open run is short, and has nothing to report.
static __always_inline bool is_plain_run(struct thread *t, struct task_struct *task, u64 now)
{
	return t->phase == RUNNING && now - t->since < SHORT &&
	       !(t->lent | t->lent_ns | t->reclaim_since | t->reclaim_ns) &&
	       t->minor_faults == FIELD(task, min_flt) && t->major_faults == FIELD(task, maj_flt);
}

// Returns whether the wait of a task that blocks can be described later. The descriptors of a poll
// or a select cannot: they lie in the task's own memory.
static __always_inline bool is_plain_sleep(struct task_struct *task, u32 state)
{
	if ((state & ~TASK_FREEZABLE) != TASK_INTERRUPTIBLE ||
	    BPF_CORE_READ_BITFIELD(task, in_iowait))
		return false;

	u8 on = shape_of(syscall_of(task, user_regs(task))) & WAITS_MASK;

	return on != WAITS_ON_POLL && on != WAITS_ON_SELECT;
}

// Returns whether an untraced thread that leaves its CPU has begun to doze. Inlined, its many exits
// would triple the verifier's work.
static __noinline bool begin_doze(struct thread *t, bool preempt, struct task_struct *prev,
				  struct task_struct *next, u64 now)
{
	if (!is_drowsy(t, now) || !is_plain_run(t, prev, now))
		return false;

	u32 state = sleep_state(prev);

	if (state ? preempt || !is_plain_sleep(prev, state) || is_backend_at_work(t, prev)
		  : is_throttled(prev))
		return false;
	t->preemptor = state ? (struct task_ref){} : refer_to(next);
	t->dozes_blocked = state;
	t->dozed = now;
	t->dozes += t->dozes <= MAX_DOZES;
	t->left_cpu = bpf_get_smp_processor_id();
	barrier();
	t->phase = DOZING;
	return true;
}

static __always_inline bool is_brief_doze(struct thread *t, u64 now)
{
	return elapsed(t->dozed, now) < MAX_DOZE;
}

static __always_inline void end_doze(struct thread *t, struct cpu *cpu, struct task_struct *task,
				     u64 now)
{
	if (t->is_graceless)
		cpu->muted = (u64)task;
	t->phase = RUNNING;
	t->since = now;
	t->woken = 0;
}

// Begins, in t, the wait that the dozing thread of a task has been in since a time.
static __always_inline void begin_dozed_wait(struct thread *t, struct task_struct *task,
					     bool is_blocked, u64 since)
{
	if (is_blocked) {
		begin_blocked(t, task, since, false);
		t->wait.h.flags &= ~WAIT_INHERITED;
	} else {
		begin_wait(t, since, WAIT_PREEMPTED);
		t->wait.nr = syscall_of(task, user_regs(task));
	}
}

// Leaves a dozing thread as if it had been switched out in the usual way.
static __noinline void describe_doze(struct thread *t, struct task_struct *task)
{
	struct run_record *r = &t->run;
	u64 preemptor = t->preemptor.task;

	r->h.detail = 0;
	r->h.cpu = t->left_cpu;
	r->h.flags = RUN_SPARSE;
	r->h.time = t->dozed;
	r->h.duration = elapsed(t->since, t->dozed);
	r->system_ns = sampled_system_time(t, r->h.duration);
	r->fault_ns = r->minor_faults = r->major_faults = 0;
	t->withheld = true;
	t->call_since = 0;
	begin_dozed_wait(t, task, t->dozes_blocked, t->dozed);
	t->preemptor.task = preemptor;
}
