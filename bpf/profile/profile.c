// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The profiler's programs. They read the timeline's state of each thread and write only its
// field profiler, so they are attached after its probes, and run after them at a shared tracepoint.
#include "waits.h"

#define SIGKILL 9

const volatile bool samples_waits, samples_idle;

static __always_inline struct thread *target(struct task_struct *task)
{
	struct thread *t = thread_of(task);

	return t && t->phase ? t : NULL;
}

SEC("perf_event")
int on_clock(void *ctx)
{
	struct thread *t = target(current_task());
	struct tally *tally = this_tally();

	if (!tally)
		return 0;
	tally->interrupts++;
	if (!t)
		return 0;
	take_stack(ctx, tally, t, ON_CPU, 0, 1);
	if (samples_waits && read_memory_at_ticks && t->language == LANGUAGE_GO && !t->busy)
		look_at_parks(tally, t);
	return 0;
}

SEC("perf_event")
int on_fault(void *ctx)
{
	struct thread *t = target(current_task());
	struct tally *tally = this_tally();

	if (!t || !tally)
		return 0;

	u64 weight = draw(&tally->odds[FAULTED], bpf_ktime_get_ns(), stacks_per_second);

	if (weight)
		take_stack(ctx, tally, t, FAULTED, 0, weight);
	return 0;
}

// An event loop, or a Go thread with no goroutine, only waits for work.
static __always_inline bool is_idle(struct thread *t)
{
	return t->epoll || (t->language == LANGUAGE_GO && !t->g);
}

static __always_inline void sample_switch_out(void *ctx, struct tally *tally,
					      struct task_struct *task)
{
	struct thread *t = thread_of(task);

	if (t)
		t->is_profiled = true;
	if (!t || t->phase != WAITING || !task->mm)
		return;

	bool blocked = !(t->wait.h.flags & (WAIT_PREEMPTED | WAIT_THROTTLED)) &&
		       (samples_idle || !is_idle(t));
	bool go = t->language == LANGUAGE_GO && !t->busy;

	if (go)
		look_at_parks(tally, t);
	for (u32 slot = 0; dense && go && !t->g && slot < RECENT; slot++)
		look_again(slot);

	u64 weight = blocked ? draw_wait(tally, t, t->since) : 0;

	t->profiler.since =
		weight && take_stack(ctx, tally, t, BLOCKED, t->since, weight) ? t->since : 0;
}

static __always_inline void sample_switch_in(struct tally *tally, struct task_struct *task)
{
	struct thread *t = task->mm ? thread_of(task) : NULL;

	if (!t || !t->profiler.since)
		return;

	struct ending e = {};

	e.pid = t->run.h.pid;
	e.tid = t->run.h.tid;
	e.since = t->profiler.since;
	e.until = t->wait.h.time;
	// A process that exits kills its other threads, whose waits are then not counted.
	if (((struct task_struct___stack *)task)->pending.signal.sig[0] & 1 << (SIGKILL - 1))
		e.outcome = KILLED;
	else if (e.until - t->wait.h.duration != e.since)
		e.outcome = UNSEEN;
	if (t->wait.h.flags & WAIT_WAKER)
		__builtin_memcpy(e.waker, t->wait.parties[0].comm, sizeof(e.waker));
	t->profiler.since = 0;
	emit_ending(tally, &e);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct tally *tally = this_tally();

	if (!tally)
		return 0;
	tally->hooks++;
	sample_switch_out(ctx, tally, prev);
	sample_switch_in(tally, next);
	return 0;
}

// Shorter waits are not worth their waker's stack.
#define MIN_WAKER_WAIT (500 * MICROSECOND)

// Takes the waker's stack. The timeline's probe has already decided whether the current task is the
// waker. A waker that is not a target gives only its name.
SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	struct thread *t = thread_of(task);

	if (!t || t->phase != WAITING || t->profiler.since != t->since ||
	    !(t->wait.h.flags & WAIT_WAKER) || elapsed(t->since, t->woken) < MIN_WAKER_WAIT)
		return 0;

	struct thread *waker = target(current_task());
	struct tally *tally = this_tally();

	if (tally && waker && waker->run.h.tid == t->wait.parties[0].tid)
		take_stack(ctx, tally, waker, WAKING, t->since, t->run.h.tid);
	return 0;
}

// A busy Go thread changes goroutines many times between two context switches, so look at each
// syscall too.
SEC("tp_btf/sys_exit")
int BPF_PROG(on_syscall)
{
	struct thread *t = target(current_task());
	struct tally *tally = this_tally();

	if (!tally)
		return 0;
	tally->hooks++;
	if (t && t->language == LANGUAGE_GO)
		look_at_parks(tally, t);
	return 0;
}

// Which of an allocator's arguments give the size. It is passed as the uprobe's cookie.
enum sizing { FIRST, PRODUCT, SECOND_ONLY, GO_LARGE, GO_SPAN };

// Go allocates small objects out of spans, whose size in pages depends on the size class.
#define GO_PAGE 8192
#define GO_FIRST_WIDE_CLASS 35
static const u8 go_span_pages[64] = "\2\1\2\1\2\1\3\2\3\1\3\2\3\4\5\6\1\7\6\5\4\3\5\7\2\11\7\5\10\3"
				    "\12\7\4";

static __always_inline u64 size_asked(struct pt_regs *regs, u64 sizing)
{
	u64 first = FIRST_ARGUMENT(regs), second = SECOND_ARGUMENT(regs);
	u64 go = GO_SECOND_ARGUMENT(regs), class = (u8)go >> 1;

	switch (sizing) {
	case FIRST:
		return first;
	case PRODUCT:
		return first * second;
	case SECOND_ONLY:
		return second;
	case GO_LARGE:
		return go;
	}
	if (class < GO_FIRST_WIDE_CLASS)
		return GO_PAGE;
	return GO_PAGE * go_span_pages[(class - GO_FIRST_WIDE_CLASS) & 63];
}

#define BYTES_PER_SAMPLE 65536
#define MAX_ALLOCATED (1ULL << 36) // a call for more is bound to fail

SEC("uprobe")
int on_allocation(void *ctx)
{
	struct task_struct *task = current_task();
	struct thread *t = target(task);
	struct tally *tally = this_tally();

	if (!t || !tally)
		return 0;
	tally->breakpoints++;

	u64 size = size_asked(user_regs(task), bpf_get_attach_cookie(ctx));

	if (size > MAX_ALLOCATED || bpf_get_prandom_u32() % BYTES_PER_SAMPLE >= size)
		return 0;

	u64 weight = draw(&tally->odds[ALLOCATED], bpf_ktime_get_ns(), stacks_per_second);

	if (weight)
		take_stack(ctx, tally, t, ALLOCATED, 0,
			   weight * (size > BYTES_PER_SAMPLE ? size : BYTES_PER_SAMPLE));
	return 0;
}

// Keep these types in the object's BTF, from which bpf2go generates their Go types.
const struct sample *sample_type __attribute__((unused));
const struct ending *ending_type __attribute__((unused));

char LICENSE[] SEC("license") = "Dual BSD/GPL";
