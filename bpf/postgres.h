// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a PostgreSQL backend says that it waits for. To the kernel, its waits for a row, for a timer
// and for its client are all sleeps in epoll.
#pragma once

#include "state.h"

// A wait event's class is its high byte. These two values are the same in every release from 10.
#define WAIT_CLASS_LOCK 3
#define WAIT_EVENT_CLIENT_READ 0x06000000

static __always_inline bool is_postgres(struct thread *t)
{
	return t->layout.postgres.wait_event;
}

// Adds to the open wait, a sleep in epoll, what the backend's memory says of it. task must be
// current.
static __noinline void describe_backend_wait(struct thread *t, struct task_struct *task)
{
	u64 start = FIELD(task, mm, start_code);
	u32 event = read_user_word(read_user_word(start + t->layout.postgres.wait_event));

	if (event >> 24 == WAIT_CLASS_LOCK)
		t->wait.h.detail = OBJECT_DATABASE_LOCK;
	else if (event == WAIT_EVENT_CLIENT_READ)
		t->client_epoll = t->epoll;
	if (t->layout.postgres.written && read_user_word(start + t->layout.postgres.written))
		t->wait.h.flags |= WAIT_IN_TRANSACTION;
}

// Returns whether a task that blocks is a backend that may wait for more than its next statement.
static __always_inline bool is_backend_at_work(struct thread *t, struct task_struct *task)
{
	struct pt_regs *regs = user_regs(task);

	return is_postgres(t) && (u32)SYSCALL_ARG0(regs) + 1ULL != t->client_epoll &&
	       (shape_of(syscall_of(task, regs)) & WAITS_MASK) == WAITS_ON_EPOLL;
}
