// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The span that an SDK says a thread is in (OTEP 4947). Only its ids are read.
#pragma once

#include "identity.h"

#define PR_SET_VMA 0x53564d41
#define OTEL_CTX 0x5854435f4c45544fULL // "OTEL_CTX"

// An SDK names its mapping with prctl each time that it publishes its process context, so that a
// reader can notice. The call is seen here even if the kernel keeps no such names.
static __always_inline void notice_publication(struct thread *t, struct task_struct *task,
					       struct pt_regs *regs)
{
	if (SYSCALL_ARG0(regs) == PR_SET_VMA && read_user_word(SYSCALL_ARG4(regs)) == OTEL_CTX)
		ask_user_space(t, task, ABOUT_CONTEXT);
}

// Records the thread's span, if it has changed since the last look. task must be current.
static __noinline void look_at_context(struct thread *t, struct task_struct *task, u64 now)
{
	u64 block = THREAD_POINTER(task);

	if (t->context.slot)
		block = read_user_word(read_user_word(block + BLOCK_VECTOR) + t->context.slot);

	u64 published = read_user_word(block + t->context.offset);
	struct {
		u64 ids[3];
		u8 valid;
	} __attribute__((packed, aligned(8))) got = {};

	// A record that is marked invalid is being changed, so skip it.
	if (published && (bpf_probe_read_user(&got, 25, (void *)published) || got.valid != 1))
		return;
	if (got.ids[2] == t->span && got.ids[1] == t->trace)
		return;
	t->trace = got.ids[1];
	t->span = got.ids[2];

	struct context_record r = {
		.h = header_of(t, RECORD_CONTEXT, now),
		.ids = {got.ids[0], got.ids[1], got.ids[2]},
	};

	emit(&r.h, sizeof(r));
}
