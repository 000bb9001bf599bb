// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The kernel's types for a task's numbers in nested PID namespaces, cut down as in kernel.h.
#pragma once

#include "reads.h"

#define MAX_PID_LEVELS 8

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};
struct pid_namespace {
	struct ns_common ns;
	struct task_struct *child_reaper;
};
struct upid {
	int nr;
	struct pid_namespace *ns;
};
struct pid {
	unsigned int level;
	struct upid numbers[1];
};

#pragma clang attribute pop

// Returns a struct pid's entry for the namespace at a depth. CO-RE cannot relocate a variable
// index.
static __always_inline struct upid *upid_at(struct pid *pid, u32 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       level * bpf_core_type_size(struct upid);
}
