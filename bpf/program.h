// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Questions about a runtime that only a process's memory can answer, because the runtime is a
// library, or keeps its state on the heap.
#pragma once

#include "identity.h"

// A runtime that is still starting cannot be read yet, so a thread asks again. Each pause is twice
// the last, and all together last about 50 s.
#define FIRST_QUESTION_PAUSE (50 * MILLISECOND)
#define MAX_QUESTIONS 10

static __always_inline struct program_key program_of(struct thread *t, struct task_struct *task)
{
	return (struct program_key){t->family, FIELD(task, self_exec_id)};
}

// Asks user space about the current thread's program, unless it has just done so. Returns false
// once the thread has given up.
static __always_inline bool ask_about_program(struct thread *t, struct task_struct *task, u32 about,
					      u64 now)
{
	if (now < t->asking.next)
		return true;
	if (t->asking.count >= MAX_QUESTIONS)
		return false;
	t->asking.next = now + (FIRST_QUESTION_PAUSE << t->asking.count++);

	struct question *question = bpf_ringbuf_reserve(&questions, sizeof(*question), 0);

	if (!question)
		return true;
	question->process = process_of(t, task);
	question->about = about;
	question->own_tid = t->own_tid;
	question->thread_pointer = THREAD_POINTER(task);
	question->program = program_of(t, task);
	bpf_ringbuf_submit(question, BPF_RB_FORCE_WAKEUP);
	return true;
}
