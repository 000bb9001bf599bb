// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The scheduler group: switches, wake-ups and ticks. It alone makes a timeline.
#include "doze.h"
#include "gc.h"
#include "look.h"
#include "run.h"
#include "waker.h"

// A shorter turn on a CPU, or a shorter wait for a CPU, names no rival.
#define MIN_RIVAL_TIME (100 * MICROSECOND)

// Remembers which task has been using this CPU, by its pointer alone: a task outside the targets is
// identified only once it has kept a target waiting.
static __always_inline void note_turn(struct cpu *cpu, struct task_struct *prev, u64 now)
{
	u64 ran = cpu->switched ? elapsed(cpu->switched, now) : 0;

	cpu->switched = now;
	if (no_timeline || ran < MIN_RIVAL_TIME || !prev->pid)
		return;
	note_spending(prev, ran);
	if (ran * 4 < cpu->hog_ran && elapsed(cpu->hog_left, now) < cpu->hog_ran)
		return;
	cpu->hog = refer_to(prev);
	cpu->hog_ran = ran;
	cpu->hog_left = now;
}

// Identifies the task that had the CPU, through a cache: the same few tasks keep taking a busy CPU.
static __always_inline void identify_rival(struct party *party, struct cpu *cpu,
					   struct task_struct *task, u32 global_tid)
{
	struct cached_ids *known = &cpu->rivals[global_tid % CACHED_RIVALS];
	u64 started = BPF_CORE_READ(task, start_time);

	if (known->task != (u64)task || known->started != started || !known->tid)
		*known = (struct cached_ids){(u64)task, started, pid_of(task), tid_of(task)};
	party->pid = known->pid;
	party->tid = known->tid;
	BPF_CORE_READ_INTO(&party->comm, task, comm);
}

static __always_inline void name_rival(struct thread *t, struct cpu *cpu, struct task_struct *prev,
				       u64 queued, u64 now)
{
	struct task_ref rival = t->preemptor; // the only clue if the thread moved to an idle CPU

	if (cpu->hog_left + queued > now && cpu->hog.task)
		rival = cpu->hog;
	else if (!rival.task && prev->pid)
		rival = refer_to(prev);

	struct task_struct *task = referred(rival);

	if (!task)
		return;
	identify_rival(t->wait.h.flags & WAIT_WAKER ? &t->wait.parties[1] : &t->wait.parties[0],
		       cpu, task, rival.global_tid);
	t->wait.h.flags |= WAIT_RIVAL;
	if (BPF_CORE_READ(task, flags) & PF_KTHREAD)
		t->wait.h.flags |= WAIT_KERNEL_RIVAL;
}

// Returns the time that the hypervisor has stolen from this CPU since the last reading, and sets
// from to the time of that reading.
static __always_inline u64 read_stolen(struct cpu *cpu, struct task_struct *task, u64 now,
				       u64 *from)
{
	u64 total = stolen_total(task),
	    stolen = cpu->stolen_read > attached[SCHEDULER] ? elapsed(cpu->stolen, total) : 0;

	*from = cpu->stolen_read;
	cpu->stolen = total;
	cpu->stolen_read = now;
	return stolen;
}

static __always_inline void report_stolen(struct thread *t, u64 stolen, u64 from, u64 now)
{
	if (stolen > elapsed(from, now))
		stolen = elapsed(from, now);
	if (stolen < MIN_PROVEN_WAIT)
		return;

	struct stall_record *r = begin_stall(t, STALL_STEAL, from, now, stolen);

	if (r)
		bpf_ringbuf_submit(r, BPF_RB_NO_WAKEUP);
}

static __always_inline u8 look_at_sleep(struct thread *t, struct task_struct *task)
{
	if (t->language == LANGUAGE_OTHER) // only a look at a goroutine tells the two apart
		return AT_BLOCKING;

	u8 on = shape_of(syscall_of(task, user_regs(task))) & WAITS_MASK;

	return on == WAITS_ON_FUTEX || on == WAITS_ON_EPOLL ? AT_IDLE : AT_BLOCKING;
}

// Go's sysmon wakes up to 50,000 times a second for a few microseconds, and so makes most of a busy
// program's switches. While short spans are shed it is not recorded, and stays in its last wait.
// Metrics count every switch, and so rule this out.
static __always_inline bool is_hidden(struct thread *t)
{
	return sheds_short_spans && !counting && t && t->is_sysmon && t->phase == WAITING;
}

// While short spans are shed, a thread that is preempted only lends its CPU. If it gets that CPU
// back too soon for a rival to be named, its run goes on and carries the time that was lent. No
// recorded thread of its process may have run there meanwhile, since a process's runs on one CPU do
// not overlap.
static __always_inline bool may_lend(struct task_struct *prev, struct task_struct *next,
				     struct thread *coming)
{
	return sheds_short_spans && !counting && !attached[SYSCALLS] &&
	       (!coming || prev->tgid != next->tgid);
}

static __always_inline bool is_repaid(struct thread *t, struct cpu *cpu, struct task_struct *prev,
				      u64 now)
{
	return (t->preemptor.task == (u64)prev || cpu->resumed <= t->lent) &&
	       t->left_cpu == bpf_get_smp_processor_id() && elapsed(t->lent, now) < MIN_RIVAL_TIME;
}

// lends: may_lend holds.
static __always_inline void switch_out(struct thread *t, bool preempt, struct task_struct *prev,
				       struct task_struct *next, bool lends, u64 now)
{
	u32 state = sleep_state(prev);

	if (t->phase != RUNNING || t->lent)
		close_missed_wait(now);
	// If busy is set, a probe was preempted while it changed the goroutine state.
	if (!t->busy && prev->mm && !t->is_sysmon) {
		look(t, prev, now, preempt || !state ? AT_PREEMPTION : look_at_sleep(t, prev));
		// Only Go's sysmon calls nanosleep with neither a goroutine nor a P.
		if (t->m && !t->p && !t->sighted)
			t->is_sysmon = syscall_of(prev, user_regs(prev)) == NR_NANOSLEEP;
	}

	bool is_blocked = !preempt && state, throttled = !is_blocked && is_throttled(prev);

	if (lends && !state && !throttled) {
		t->lent = now;
		t->left_cpu = bpf_get_smp_processor_id();
		t->preemptor = refer_to(next);
		t->left = scheduler_clock(prev);
		return;
	}
	end_run(t, prev, now, NO_TICK);
	if (state & TASK_DEAD) {
		struct header exit = header_of(t, RECORD_EXIT, now);

		emit(&exit, sizeof(exit));
	} else if (is_blocked) {
		begin_blocked(t, prev, now, true);
	} else if (throttled) {
		begin_throttled(t, prev, now);
	} else {
		begin_wait(t, now, WAIT_PREEMPTED);
		t->wait.nr = syscall_of(prev, user_regs(prev));
		t->preemptor = refer_to(next);
	}
	t->left = scheduler_clock(prev);
}

static __always_inline void switch_in(struct thread *t, struct cpu *cpu, struct task_struct *prev,
				      struct task_struct *next, u64 stolen, u64 now)
{
	if (t->lent && is_repaid(t, cpu, prev, now)) {
		t->lent_ns += elapsed(t->lent, now);
		t->lent = 0;
		return;
	}
	if (t->lent)
		end_loan(t, next);
	if (t->phase == DOZING)
		describe_doze(t, next);
	if (t->phase == WAITING) {
		u64 queued = time_queued(t, now);
		bool notable = elapsed(t->since, now) >= SHORT || !is_sparse(t);
		struct file *ready = t->epoll && notable ? first_ready(next, t->epoll - 1) : NULL;

		if (t->wait.h.flags & WAIT_THROTTLED)
			name_spender(t, next);
		if (queued >= MIN_RIVAL_TIME && !no_timeline)
			name_rival(t, cpu, prev, queued, now);
		if (!prev->pid)
			report_stolen(t, stolen, now - queued, now);
		if (ready && t->wait.h.detail != OBJECT_DATABASE_LOCK)
			wait_on_file(&t->wait, ready, now);
		end_wait(t, now, queued);
	}
	resume(t, now);
}

SEC("tp_btf/sched_switch")
int PROBE(SCHEDULER, on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct cpu *cpu = this_cpu();

	if (!cpu)
		return 0;

	// Forget what was noted before the probes were last detached.
	if (!attached[SCHEDULER] || cpu->switched < attached[SCHEDULER])
		cpu->switched = cpu->stolen_read = cpu->hog.task = cpu->hog_ran = cpu->in_timer = 0;

	u64 now = bpf_ktime_get_ns(), from, stolen = read_stolen(cpu, prev, now, &from);
	struct thread *leaving = thread_of(prev), *coming = thread_of(next);

	note_turn(cpu, prev, now);
	cpu->muted = 0;
	if (is_hidden(coming))
		coming = NULL;
	if (leaving && leaving->phase && (!is_hidden(leaving) || sleep_state(prev) & TASK_DEAD)) {
		report_stolen(leaving, stolen, from, now);
		if (unlikely(leaving->traced || !begin_doze(leaving, preempt, prev, next, now)))
			switch_out(leaving, preempt, prev, next, may_lend(prev, next, coming), now);
	}
	if (coming && coming->phase) {
		if (unlikely(coming->phase != DOZING || !is_brief_doze(coming, now)))
			switch_in(coming, cpu, prev, next, stolen, now);
		else
			end_doze(coming, cpu, next, now);
		cpu->resumed = now;
	}
	// A run that is lent holds the watermark back only until the next switch or tick.
	if (leaving && leaving->lent)
		cpu->open_since = leaving->since;
	else
		cpu->open_since = coming ? coming->since : 0;
	return 0;
}

SEC("tp_btf/sched_waking")
int PROBE(SCHEDULER, on_waking, struct task_struct *task)
{
	struct thread *t = thread_of(task);

	if (!t || is_hidden(t))
		return 0;

	u64 now = bpf_ktime_get_ns();

	if (t->phase == DOZING && t->dozes_blocked && t->woken <= t->dozed &&
	    !is_brief_doze(t, now))
		describe_doze(t, task);
	if (t->phase != WAITING) {
		t->woken = now; // a wake-up can come before the switch that it undoes
		return 0;
	}

	struct cpu *cpu = this_cpu();

	// A thread that is already runnable may be ending its wait on another CPU at this moment. A
	// flag that was added to that record meanwhile would not match its size.
	bool is_runnable =
		t->woken > t->since || t->wait.h.flags & (WAIT_PREEMPTED | WAIT_THROTTLED);

	t->woken = now;
	if (!cpu || is_runnable)
		return 0;
	if (cpu->in_timer) {
		t->wait.h.flags |= WAIT_TIMER;
	} else if (is_waker(t, task, now)) {
		identify_current(&t->wait.parties[0]);
		t->wait.h.flags |= WAIT_WAKER;
	}
	if (!throttles_tasks(task) && is_throttled(task)) {
		end_wait(t, now, 0);
		begin_throttled(t, task, now);
	}
	return 0;
}

SEC("tp_btf/hrtimer_expire_entry")
int PROBE(SCHEDULER, on_timer)
{
	struct cpu *cpu = this_cpu();

	if (cpu)
		cpu->in_timer = true;
	return 0;
}

// The scheduler's tick is a CPU sampler that the node already pays for. A timer was the tick if the
// task's CPU time has grown.
SEC("tp_btf/hrtimer_expire_exit")
int PROBE(SCHEDULER, on_timer_done)
{
	struct cpu *cpu = this_cpu();

	if (cpu)
		cpu->muted = cpu->in_timer = 0;

	struct task_struct *task = current_task();
	struct thread *t = running_thread(task);

	if (!t || (FIELD(task, utime) == t->utime && FIELD(task, stime) == t->stime))
		return 0;

	u8 tick = TICK_USER;

	if (FIELD(task, stime) != t->stime)
		tick = syscall_of(task, user_regs(task)) == NO_SYSCALL ? TICK_EXCEPTION
								       : TICK_SYSCALL;
	else
		t->contended = t->reclaim_since =
			0; // in user mode, so their end probes were missed
	t->utime = FIELD(task, utime);
	t->stime = FIELD(task, stime);
	if (t->busy)
		return 0;

	u64 now = bpf_ktime_get_ns(), from;

	if (cpu) {
		u64 stolen = read_stolen(cpu, task, now, &from);

		report_stolen(t, stolen, from, now);
	}
	look(t, task, now, AT_TICK);
	if (!no_timeline && tick != TICK_SYSCALL && is_in_gc(t, task))
		tick = TICK_GC;
	cut_run(t, task, now, tick);
	return 0;
}
