// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The locks group: tells a wait for one of the kernel's sleeping locks from the
// other waits of the same syscall.
#include "meter.h"

SEC("tp_btf/contention_begin")
int PROBE(LOCKS, on_contention, void *lock, unsigned int flags)
{
	if (flags & LCB_F_SPIN)
		return 0;

	struct thread *t = thread_of(current_task());

	if (t)
		t->contended = (u64)lock;
	return 0;
}

SEC("tp_btf/contention_end")
int PROBE(LOCKS, on_contention_done, void *lock)
{
	struct thread *t = thread_of(current_task());

	if (t && t->contended == (u64)lock)
		t->contended = 0;
	return 0;
}

// Stands in for on_contention; see internal/kernel/fallback.
SEC("fentry")
int PROBE(LOCKS, on_contention_at_function, void *lock)
{
	return handle_on_contention(ctx, lock, 0);
}
