// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How a program reaches a task. With FALLBACK, an object is built a second time, for the
// kernels before 5.15, where the current task is a mere number to the verifier and has no
// storage. internal/kernel/fallback chooses between the two.
#pragma once

#include "kernel.h"

#if defined(FALLBACK)

// Follows fields from a pointer whose type the verifier may not know, such as the current task.
#define FIELD(...) BPF_CORE_READ(__VA_ARGS__)
// Marks a function that takes pointers. Where the kernel allows, it is global, so that the verifier
// walks it only once.
#define WALKED_ONCE static __noinline

// The size of a kernel stack, which internal/kernel/fallback sets. The self-test fails on a kernel
// whose stacks are larger.
const volatile u32 stack_bytes;

static __always_inline struct task_struct *current_task(void)
{
	return (void *)bpf_get_current_task();
}

// The saved user registers lie at the top of the task's kernel stack.
static __always_inline struct pt_regs *user_regs(struct task_struct *task)
{
	return BPF_CORE_READ(task, stack) + stack_bytes - bpf_core_type_size(struct pt_regs);
}

static __always_inline u32 sleep_state(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return task->__state;
	return ((struct task_struct___old *)task)->state;
}

#else

#define FIELD(from, ...) (___arrow((from), __VA_ARGS__))
#define WALKED_ONCE __noinline

static __always_inline struct task_struct *current_task(void)
{
	return bpf_get_current_task_btf();
}

static __always_inline struct pt_regs *user_regs(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

static __always_inline u32 sleep_state(struct task_struct *task)
{
	return task->__state;
}

#endif
