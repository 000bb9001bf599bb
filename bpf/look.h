// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A "look" reads from the current thread's memory which goroutine, virtual thread or span it is
// working for. Probes look whenever they fire on a target anyway, so this needs no uprobes.
#pragma once

#include "carrier.h"
#include "context.h"
#include "deferred.h"

static __always_inline void look(struct thread *t, struct task_struct *task, u64 now, u8 at)
{
	if (no_timeline)
		return;
	if (t->answers != answers) {
		t->answers = answers;
		load_context(t, task);
		if (t->language == LANGUAGE_PENDING)
			load_runtime_layout(t);
	}
	if (at == AT_TICK && !read_memory_at_ticks)
		return;
	if (t->language == LANGUAGE_GO) {
		if (!skips_look(t, task, now, at))
			look_at_goroutine(now, at);
		return;
	}
	if (t->is_carrier)
		look_at_carrier(now);
	if (t->context.has_threads)
		look_at_context(t, task, now);
}
