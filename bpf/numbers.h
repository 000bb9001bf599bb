// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A process's pid in the collector's PID namespace.
#pragma once

#include "kernel.h"

const volatile u32 collector_pid_ns;

// Returns a struct pid's number in the collector's PID namespace, or 0 if it has none there.
__noinline u32 collector_number(u64 pid_address)
{
	struct pid *pid = (void *)pid_address;
	u32 deepest = BPF_CORE_READ(pid, level);

	for (u32 level = 0; level < MAX_PID_LEVELS && level <= deepest; level++) {
		struct upid *upid = upid_at(pid, level);

		if (BPF_CORE_READ(upid, ns, ns.inum) == collector_pid_ns)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static __always_inline u32 pid_of(struct task_struct *task)
{
	return collector_number((u64)BPF_CORE_READ(task, group_leader, thread_pid));
}
