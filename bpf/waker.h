// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Whether the current task is the one that ends a wait. A wake-up from an interrupt runs on top
// of an unrelated task, so each kind of wait needs its own proof.
#pragma once

#include "wait.h"

// Evidence that costs extra reads or records is gathered only for waits at least this long.
#define MIN_PROVEN_WAIT (500 * MICROSECOND)

static __always_inline bool is_always_ended_by_task(struct wait_record *w)
{
	u8 on = shape_of(w->nr) & WAITS_MASK;

	if (w->h.flags & (WAIT_KERNEL_LOCK | WAIT_STOPPED))
		return true;
	if (w->h.flags & WAIT_IO)
		return false;
	return on == WAITS_ON_FUTEX || on == WAITS_ON_TASK || on == WAITS_ON_FILE_LOCK ||
	       w->h.detail == OBJECT_PIPE;
}

// Whether the current task is a child at the other end of its parent's Unix socket. Node gives a
// child such sockets for its output, and learns of its exit as they close. No interrupt wakes the
// reader of a Unix socket.
static __always_inline bool is_childs_end(struct file *file, struct task_struct *parent)
{
	return FIELD(current_task(), real_parent, tgid) == parent->tgid &&
	       BPF_CORE_READ(sock_of(file), __sk_common.skc_family) == AF_UNIX;
}

static __noinline bool is_waker(struct thread *t, struct task_struct *task, u64 now)
{
	struct task_struct *current = current_task();
	struct wait_record *w = &t->wait;

	if (FIELD(current, flags) & PF_KTHREAD) // a kernel thread only delivers another's work
		return false;
	if (is_always_ended_by_task(w))
		return true;
	if (no_timeline || elapsed(t->since, now) < MIN_PROVEN_WAIT ||
	    w->h.flags & (WAIT_IO | WAIT_UNINTERRUPTIBLE))
		return false;

	struct file *file = t->epoll ? first_ready(task, t->epoll - 1) : file_of(task, w->fd);

	switch (file ? kind_of(file) : w->h.detail) {
	case OBJECT_PIPE:
		return true;
	case OBJECT_SOCKET:
		return file && (is_at_other_end((u64)sock_of(file)) || is_childs_end(file, task));
	case OBJECT_FILE:
		return false;
	}
	// What remains: the current task writes an eventfd or sends a signal, as an exiting child
	// does.
	if (FIELD(current, flags) & PF_EXITING)
		return FIELD(current, real_parent, tgid) == task->tgid;
	if ((shape_of(syscall_of(current, user_regs(current))) & WAITS_MASK) == SENDS_SIGNAL)
		return true;

	u8 used = kind_of(file_in_use());

	return used == OBJECT_OTHER || used == OBJECT_PIPE;
}
