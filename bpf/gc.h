// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Whether a tick found the current thread collecting garbage.
#pragma once

#include "cpython.h"
#include "goruntime.h"

#define MAX_FRAMES 24

static __always_inline bool is_in(struct code *code, u64 offset)
{
	return offset - code->offset < code->size;
}

// Looks for V8's garbage collector on the stack. V8 is built with frame pointers.
static __always_inline bool v8_is_in_gc(struct thread *t, struct task_struct *task)
{
	u64 frame[2] = {FRAME_POINTER(user_regs(task))}, start = FIELD(task, mm, start_code);

	for (int i = 0; i < MAX_FRAMES; i++) {
		if (bpf_probe_read_user(frame, sizeof(frame), (void *)frame[0]))
			return false;
		if (is_in(&t->layout.v8.gc_entries[0], frame[1] - start) ||
		    is_in(&t->layout.v8.gc_entries[1], frame[1] - start))
			return true;
	}
	return false;
}

// A goroutine that marks for the garbage collector keeps its thread, but has the status of waiting,
// with a GC reason.
static __always_inline bool go_is_in_gc(struct thread *t)
{
	fetch(&t->fetched, &t->layout.go, t->g);
	return t->fetched.status == G_WAITING && park_of(&t->fetched, &t->layout.go) == PARK_GC;
}

static __noinline bool is_in_gc(struct thread *t, struct task_struct *task)
{
	if (!read_memory_at_ticks)
		return false;
	if (t->language == LANGUAGE_GO)
		return t->g && go_is_in_gc(t);
	if (t->layout.is_python)
		return python_is_in_gc();
	return t->layout.v8.gc_entries[0].size && v8_is_in_gc(t, task);
}
