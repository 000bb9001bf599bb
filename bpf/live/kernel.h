// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the live probes read of the kernel. CO-RE relocates each access by name.
#pragma once

#include "../basics.h"
#include "../pid.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(__TARGET_ARCH_x86)
struct pt_regs {
	unsigned long r14, orig_ax, ip, sp;
};
struct thread_struct {
	unsigned long fsbase;
};
#else
struct pt_regs {
	u64 regs[31], sp, pc;
	__s32 syscallno;
};
struct thread_struct {
};
#endif

struct task_struct {
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct thread_struct thread;
};

#pragma clang attribute pop

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
