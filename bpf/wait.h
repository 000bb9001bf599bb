// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Waits: the slices that a thread spends off the CPU. Why it blocks is read from
// the task as it is switched out: the syscall and its arguments are in its saved
// registers, so this needs no syscall probe.
#pragma once

#include "disk.h"
#include "filelock.h"
#include "postgres.h"
#include "quota.h"
#include "run.h"

#define MAX_POLLED 4

static __noinline void wait_on_file(struct wait_record *w, struct file *file, u64 now)
{
	w->h.detail = kind_of(file);
	if (no_timeline)
		return;
	if (w->h.detail == OBJECT_FILE) {
		w->object = name_file((u64)file, now);
		if (BPF_CORE_READ(file, f_flags) & O_DSYNC)
			w->h.flags |= WAIT_SYNC_FILE;
		return;
	}
	w->object = BPF_CORE_READ(file, f_inode, i_ino);
	if (w->h.detail == OBJECT_SOCKET) {
		struct sock *sk = sock_of(file);

		name_socket((u64)sk, w->object, now);
		if ((BPF_CORE_READ(sk, __sk_common.skc_state) & 0xff) == TCP_SYN_SENT)
			w->h.flags |= WAIT_CONNECTING;
	}
}

// Adds one descriptor of a poll to a wait. With several descriptors the wait has no object, and
// keeps their kind only if they all agree.
static __noinline void wait_also_on(struct wait_record *w, struct task_struct *task, s32 fd,
				    u64 now)
{
	struct file *file = file_of(task, fd);

	if (w->h.detail == OBJECT_NOTHING) {
		w->fd = fd;
		wait_on_file(w, file, now);
		return;
	}
	if (kind_of(file) != w->h.detail)
		w->h.detail = OBJECT_OTHER;
	w->object = 0;
	w->fd = -1;
}

static __always_inline void wait_on_poll(struct wait_record *w, struct task_struct *task, u64 fds,
					 u32 count, u64 now)
{
	w->h.detail = OBJECT_NOTHING;
	for (u32 i = 0; i < MAX_POLLED && i < count; i++) {
		struct {
			s32 fd;
			u16 events;
		} polled;

		if (bpf_probe_read_user(&polled, sizeof(polled), (void *)fds + 8 * i))
			w->h.detail = OBJECT_OTHER;
		else if (polled.fd >= 0)
			wait_also_on(w, task, polled.fd, now);
		if (count == 1 && (polled.events & (POLLIN | POLLOUT)) == POLLOUT)
			w->h.flags |= WAIT_OUTPUT;
	}
	if (count > MAX_POLLED)
		w->h.detail = OBJECT_OTHER;
}

// Looks only at the last word of select's sets, which holds the highest descriptor.
static __always_inline void wait_on_select(struct wait_record *w, struct task_struct *task,
					   struct pt_regs *regs, u64 now)
{
	u32 count = SYSCALL_ARG0(regs);

	w->h.detail = OBJECT_NOTHING;
	if (!count)
		return;

	u64 word = (count - 1) / 64, reads = SYSCALL_ARG1(regs), writes = SYSCALL_ARG2(regs);
	u64 readable = reads ? read_user_word(reads + 8 * word) : 0;
	u64 set = readable | (writes ? read_user_word(writes + 8 * word) : 0);

	if (set && !readable)
		w->h.flags |= WAIT_OUTPUT;
	if (!set && (reads || writes))
		w->h.detail = OBJECT_OTHER;
	for (int i = 0; i < MAX_POLLED && set; i++, set &= set - 1)
		wait_also_on(w, task, 64 * word + lowest_bit(set), now);
	if (set)
		w->h.detail = OBJECT_OTHER;
}

static __always_inline void begin_wait(struct thread *t, u64 now, u16 flags)
{
	t->phase = WAITING;
	t->since = now;
	t->left = t->lent = 0;
	t->epoll = 0;
	t->preemptor.task = 0;
	t->wait.h.flags = flags;
	t->wait.h.detail = OBJECT_UNKNOWN;
	t->wait.object = 0;
	t->wait.nr = NO_SYSCALL;
	t->wait.fd = -1;
	t->wait.timeout_ms = 0;
}

static __always_inline void begin_throttled(struct thread *t, struct task_struct *task, u64 now)
{
	begin_wait(t, now, WAIT_THROTTLED);
	t->wait.h.detail = OBJECT_CGROUP;

	struct task_group *group = quota_group(task);

	t->quota = (u64)group;
	if (group) {
		group = (void *)*(volatile u64 *)&t->quota;
		t->wait.object = name_cgroup((u64)BPF_CORE_READ(group, css.cgroup, kn), now);
	}
	t->throttled_queue = (u64)BPF_CORE_READ(task, se.cfs_rq);
	t->throttled_before = throttled_total((void *)t->throttled_queue);
}

// Returns the time spent runnable after a throttle. No wake-up marks the end of a throttle, but the
// run queue counts its throttled time. Without that count, the whole wait is put down to the
// throttle.
static __always_inline u64 queued_after_throttle(struct thread *t, u64 now)
{
	u64 throttled = elapsed(t->throttled_before, throttled_total((void *)t->throttled_queue));

	return throttled ? elapsed(t->since + throttled, now) : 0;
}

// Begins the wait of a task that blocks. Only the current task's memory can be read, so the
// descriptors of a poll or a select are known only if is_current.
static __noinline void begin_blocked(struct thread *t, struct task_struct *task, u64 now,
				     bool is_current)
{
	struct wait_record *w = &t->wait;
	struct pt_regs *regs = user_regs(task);
	u32 state = sleep_state(task);

	begin_wait(t, now, is_current ? 0 : WAIT_INHERITED);
	// A parent in vfork counts as frozen too, but sleeps uninterruptibly.
	if (state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN) ||
	    (state & TASK_UNINTERRUPTIBLE && task->flags & PF_FROZEN) ||
	    (BPF_CORE_READ_BITFIELD(task, frozen) && !(state & TASK_UNINTERRUPTIBLE))) {
		w->h.flags |= WAIT_STOPPED;
		return;
	}
	if (state & TASK_UNINTERRUPTIBLE)
		w->h.flags |= WAIT_UNINTERRUPTIBLE;
	if (BPF_CORE_READ_BITFIELD(task, in_iowait))
		w->h.flags |= WAIT_IO;
	if (!attached[LOCKS])
		t->contended = 0;
	if (t->contended)
		w->h.flags |= WAIT_KERNEL_LOCK;
	else if (t->reclaim_since || is_short_of_memory(task) ||
		 (w->h.flags & WAIT_IO && elapsed(t->refaulted, now) < 100 * MILLISECOND))
		w->h.flags |= WAIT_RECLAIM;
	w->nr = syscall_of(task, regs);

	u64 first = SYSCALL_ARG0(regs);
	struct file *file = NULL;

	switch (shape_of(w->nr) & WAITS_MASK) {
	case WAITS_ON_FD:
	case WAITS_TO_SYNC:
	case WAITS_ON_FILE_LOCK:
	case WAITS_TO_ACCEPT:
		w->fd = first;
		file = file_of(task, first);
		wait_on_file(w, file, now);
		break;
	case WAITS_ON_FUTEX:
		w->h.detail = OBJECT_FUTEX;
		w->object = first;
		if (counting)
			t->tally.on_mutex = waits_for_mutex(regs);
		break;
	case WAITS_ON_POLL:
		if (is_current && !no_timeline)
			wait_on_poll(w, task, first, SYSCALL_ARG1(regs), now);
		break;
	case WAITS_ON_SELECT:
		if (is_current && !no_timeline)
			wait_on_select(w, task, regs, now);
		break;
	case WAITS_ON_EPOLL:
		if (no_timeline)
			break;
		t->epoll = (u32)first + 1ULL;
		// epoll_pwait2 has a pointer here, which is out of range.
		if ((u32)SYSCALL_ARG3(regs) <= 0xffff)
			w->timeout_ms = SYSCALL_ARG3(regs);
		if (is_current && is_postgres(t))
			describe_backend_wait(t, task);
		break;
	}
	if (unlikely(t->lock_attempt.inode))
		wait_on_polled_lock(t, task, now);
	if (counting)
		t->tally.file = (u64)file;
	if (!no_timeline && w->h.flags & (WAIT_IO | WAIT_UNINTERRUPTIBLE) && !t->contended)
		begin_disk_wait(t, w->h.detail == OBJECT_FILE ? file : NULL, now);
}

static __always_inline void end_wait(struct thread *t, u64 now, u64 queued)
{
	struct wait_record *w = &t->wait;
	u64 size = __builtin_offsetof(struct wait_record, parties);

	w->h.cpu = bpf_get_smp_processor_id();
	w->h.time = now;
	w->h.duration = elapsed(t->since, now);
	w->queued = queued < w->h.duration ? queued : w->h.duration;
	if (counting)
		count_wait(t);
	if (no_timeline)
		return;
	if (w->h.flags & WAIT_WAKER)
		size += sizeof(struct party);
	if (w->h.flags & WAIT_RIVAL)
		size += sizeof(struct party);
	// Keep the runs around a long wait, even of a process that is not known to be traced: its
	// first spans begin and end in those runs.
	if (w->h.duration >= MILLISECOND) {
		if (t->withheld)
			emit_run(&t->run);
		t->withheld = false;
		t->allowance |= 4;
	}
	if (w->h.duration >= SHORT || spend_allowance(t))
		emit(&w->h, size);
}

static __always_inline u64 time_queued(struct thread *t, u64 now)
{
	if (t->wait.h.flags & WAIT_THROTTLED)
		return queued_after_throttle(t, now);
	if (t->wait.h.flags & WAIT_PREEMPTED)
		return elapsed(t->since, now);
	return t->woken ? elapsed(t->woken, now) : 0;
}

static __always_inline void resume(struct thread *t, u64 now)
{
	if (t->awaited_disk)
		end_disk_wait(t, now);
	t->woken = 0;
	t->looked = now;
	begin_run(t, now);
}

// Ends a run where the thread lent its CPU (see sched.bpf.c), and begins the wait that it has been
// in since.
static __noinline void end_loan(struct thread *t, struct task_struct *task)
{
	u64 lent = t->lent, left = t->left, preemptor = t->preemptor.task;

	end_run(t, task, lent, NO_TICK);
	begin_wait(t, lent, WAIT_PREEMPTED);
	t->wait.nr = syscall_of(task, user_regs(task));
	t->preemptor.task = preemptor;
	t->left = left;
}

// Closes a wait of the current thread whose end was missed. The kernel does not promise to run a
// probe at every switch, so a thread can be found running with its wait still open. The scheduler's
// own time of its arrival then ends the wait. Without that time, the timeline keeps a hole.
__noinline int close_missed_wait(u64 now)
{
	FIND_THREAD(task, t);

	if (!t)
		return 0;
	if (t->lent)
		end_loan(t, task);

	u64 arrival = last_arrival(task), waited = elapsed(t->left, arrival);
	struct cpu *cpu = this_cpu();

	if (t->phase == WAITING && t->left && waited && waited <= elapsed(t->since, now)) {
		now = t->since + waited;
		end_wait(t, now, time_queued(t, now));
	}
	resume(t, now);
	if (cpu)
		cpu->open_since = now;
	return 0;
}

// Returns the current task's state if it is a target.
static __always_inline struct thread *running_thread(struct task_struct *task)
{
	struct thread *t = thread_of(task);

	if (!t || !t->phase)
		return NULL;
	if ((t->phase != RUNNING || t->lent) && !t->busy) {
		set_busy(t);
		close_missed_wait(bpf_ktime_get_ns());
		clear_busy(t);
	}
	return t;
}
