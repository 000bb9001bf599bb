// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A file lock that is polled for. To the scheduler, the pause between two attempts is a plain
// sleep. filelock.bpf.c notes each attempt that fails, and this file gives it to the sleep after
// it.
#pragma once

#include "state.h"

// A sleep follows an attempt directly if the thread has used this little CPU time in between, and
// has been kept from running for this little.
#define MAX_RETRY_WORK MILLISECOND
#define MAX_RETRY_DELAY (100 * MILLISECOND)

// Completes the wait that a thread has just begun, if a failed attempt is on record.
static __noinline void wait_on_polled_lock(struct thread *t, struct task_struct *task, u64 now)
{
	struct lock_attempt *attempt = &t->lock_attempt;
	struct wait_record *w = &t->wait;

	// The thread may need a lock of its runtime's, such as the GIL, to get to its sleep.
	if (w->h.detail == OBJECT_FUTEX)
		return;
	attempt->inode = 0;
	if (w->nr != NR_NANOSLEEP && w->nr != NR_CLOCK_NANOSLEEP && w->h.detail != OBJECT_NOTHING)
		return;
	if (elapsed(attempt->time, now) > MAX_RETRY_DELAY ||
	    elapsed(attempt->cpu_time, task->se.sum_exec_runtime) > MAX_RETRY_WORK)
		return;
	w->h.detail = OBJECT_FILE;
	w->object = attempt->file;
	if (attempt->holder.comm[0]) {
		w->parties[0] = attempt->holder;
		w->h.flags |= WAIT_WAKER;
	}
}
