// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Whether a thread of CPython is collecting garbage.
#pragma once

#include "program.h"

// A program that ends sooner is not worth a question, and has too small a heap for a long pause.
#define MIN_PYTHON_AGE (100 * MILLISECOND)

// pthread_self is the thread pointer, or lies less than this below it.
#define MAX_PTHREAD_BYTES 4096

// What user space has found in each program that has CPython in it.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct program_key);
	__type(value, struct interpreter);
} interpreters SEC(".maps");

static __always_inline bool find_interpreter(struct thread *t, struct task_struct *task, u64 now)
{
	if (elapsed(t->family.started, now) < MIN_PYTHON_AGE)
		return false;

	struct program_key program = program_of(t, task);
	struct interpreter *found = bpf_map_lookup_elem(&interpreters, &program);

	if (!found) {
		t->layout.is_python = ask_about_program(t, task, ABOUT_PYTHON, now);
		return false;
	}
	t->interpreter = *found;
	t->layout.is_python = !!found->collecting;
	return t->layout.is_python;
}

// The interpreter has one flag for all its threads, and others may run C code meanwhile. The thread
// that collects is the one with the GIL.
__noinline int python_is_in_gc(void)
{
	FIND_THREAD(task, t);

	if (!t || (!t->interpreter.collecting && !find_interpreter(t, task, bpf_ktime_get_ns())))
		return false;
	if (!(u32)read_user_word(t->interpreter.collecting))
		return false;

	struct {
		u64 last_holder;
		s32 locked;
	} gil;

	if (bpf_probe_read_user(&gil, sizeof(gil), (void *)t->interpreter.gil_holder) ||
	    gil.locked != 1)
		return false;
	return THREAD_POINTER(task) - read_user_word(gil.last_holder + t->interpreter.thread_id) <
	       MAX_PTHREAD_BYTES;
}
