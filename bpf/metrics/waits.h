// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The metrics of runs and waits. This is the hot path: a switch fills one cell, and a
// second only if it ends a wait for a lock, a file or a quota.
#pragma once

#include "owners.h"

#define FUTEX_COMMAND 0x7f
#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define MUTEX_HAS_WAITERS 2

const volatile u64 slow_file;

enum lock_type { LOCK_FUTEX = 1, LOCK_MUTEX, LOCK_FILE, LOCK_KERNEL };
enum file_operation { FILE_OTHER, FILE_READ, FILE_WRITE, FILE_SYNC };

static __always_inline void count_faults(struct thread *t)
{
	if (t->run.minor_faults)
		count(t->tally.owner, FAULTS, false, t->run.minor_faults, NULL);
	if (t->run.major_faults)
		count(t->tally.owner, FAULTS, true, t->run.major_faults, NULL);
}

// Whether a futex wait is for a mutex. glibc's conditions and semaphores wait with another command,
// and Go waits for another value.
static __always_inline bool waits_for_mutex(struct pt_regs *regs)
{
	u32 command = SYSCALL_ARG1(regs) & FUTEX_COMMAND;

	return command == FUTEX_LOCK_PI ||
	       (command == FUTEX_WAIT && (u32)SYSCALL_ARG2(regs) == MUTEX_HAS_WAITERS);
}

static __always_inline u32 lock_type_of(struct thread *t)
{
	if (t->wait.h.flags & WAIT_KERNEL_LOCK)
		return LOCK_KERNEL;
	if (t->wait.h.flags & (WAIT_PREEMPTED | WAIT_UNINTERRUPTIBLE))
		return 0;
	if (t->wait.h.detail == OBJECT_FUTEX)
		return t->tally.on_mutex ? LOCK_MUTEX : LOCK_FUTEX;
	return (shape_of(t->wait.nr) & WAITS_MASK) == WAITS_ON_FILE_LOCK ? LOCK_FILE : 0;
}

// Whether the thread waits for work, as far as its syscall shows.
static __always_inline bool is_idle(struct thread *t)
{
	u8 on = shape_of(t->wait.nr) & WAITS_MASK;

	if (t->wait.h.flags & (WAIT_PREEMPTED | WAIT_UNINTERRUPTIBLE))
		return false;
	return on == WAITS_ON_EPOLL || on == WAITS_TO_ACCEPT ||
	       (on == WAITS_ON_FUTEX && !t->tally.on_mutex);
}

static __always_inline void count_lock_wait(struct thread *t, u64 label)
{
	u64 *names = t->tally.names.words, *holder = (void *)t->wait.parties[0].comm;

	if (t->wait.h.flags & WAIT_WAKER) {
		names[2] = without_digits(holder[0]);
		names[3] = without_digits(holder[1]);

		u64 hash = (((names[0] * MIX + names[1]) * MIX + names[2]) * MIX + names[3]) * MIX;

		label |= (hash ^ hash >> 32) << 3;
	}
	count(t->tally.owner, LOCK_WAIT, label, t->wait.h.duration, &t->tally.names);
}

static __always_inline void count_file_wait(struct thread *t)
{
	u8 shape = shape_of(t->wait.nr);
	u64 label = t->wait.h.duration >= slow_file ? label_file(t->tally.file) : 0;

	if (shape & TAKES_IN)
		label |= FILE_READ;
	else if (shape & BYTES_MASK)
		label |= FILE_WRITE;
	else if ((shape & WAITS_MASK) == WAITS_TO_SYNC)
		label |= FILE_SYNC;
	count(t->tally.owner, FILE_WAIT, label, t->wait.h.duration, NULL);
}

// Counts the thread's wait, whose record must be complete.
WALKED_ONCE int count_wait(struct thread *t)
{
	if (!counting || !t)
		return 0;

	struct wait_record *w = &t->wait;
	u64 blocked = w->h.duration - w->queued;
	u32 lock = lock_type_of(t);

	if (is_idle(t))
		t->tally.idle += blocked;
	if (w->h.flags & WAIT_INHERITED)
		return 0;
	count(t->tally.owner, RUN_DELAY, !!(w->h.flags & (WAIT_PREEMPTED | WAIT_THROTTLED)),
	      w->queued, NULL);
	if (w->h.flags & WAIT_THROTTLED)
		count(t->tally.owner, THROTTLED, 0, blocked, NULL);
	else if (lock)
		count_lock_wait(t, lock);
	else if (w->h.detail == OBJECT_FILE && t->tally.file)
		count_file_wait(t);
	return 0;
}
