// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Whether the current task is the one that ends a wait. A wake-up from an
// interrupt finds a bystander there, so each kind of wait needs its own proof.
#pragma once

#include "wait.h"

// The proofs that cost reads are made only for waits this long.
#define WORTH_PROOF (500 * MICROSECOND)

static __always_inline bool is_always_ended_by_task(struct wait_record *w)
{
	u8 on = shape_of(w->nr) & WAITS_MASK;

	if (w->h.flags & (WAIT_KERNEL_LOCK | WAIT_STOPPED))
		return true;
	if (w->h.flags & WAIT_IO)
		return false;
	return on == WAITS_ON_FUTEX || on == WAITS_ON_CHILD || on == WAITS_ON_FILE_LOCK ||
	       w->h.detail == OBJECT_PIPE;
}

// Node gives a child Unix sockets for its output, and learns of its end as they
// close. No interrupt wakes the reader of one.
static __always_inline bool is_childs_end(struct file *file, struct task_struct *parent)
{
	return FIELD(current_task(), real_parent, tgid) == parent->tgid &&
	       BPF_CORE_READ(sock_of(file), __sk_common.skc_family) == AF_UNIX;
}

static __noinline bool is_waker(struct thread *t, struct task_struct *task, u64 now)
{
	struct task_struct *current = current_task();
	struct wait_record *w = &t->wait;

	if (FIELD(current, flags) & PF_KTHREAD) // a carrier
		return false;
	if (is_always_ended_by_task(w))
		return true;
	if (no_timeline || elapsed(t->since, now) < WORTH_PROOF ||
	    w->h.flags & (WAIT_IO | WAIT_UNINTERRUPTIBLE))
		return false;

	struct file *file = t->epoll ? first_ready((void *)t->epoll) : file_of(task, w->fd);

	switch (file ? kind_of(file) : w->h.detail) {
	case OBJECT_PIPE:
		return true;
	case OBJECT_SOCKET:
		return file && (is_at_other_end((u64)sock_of(file)) || is_childs_end(file, task));
	case OBJECT_FILE:
		return false;
	}
	// An eventfd is written, or a signal sent, as by a child that exits.
	if (FIELD(current, flags) & PF_EXITING)
		return FIELD(current, real_parent, tgid) == task->tgid;
	if ((shape_of(syscall_of(current, user_regs(current))) & WAITS_MASK) == SENDS_SIGNAL)
		return true;

	u8 used = kind_of(file_in_use());

	return used == OBJECT_OTHER || used == OBJECT_PIPE;
}
