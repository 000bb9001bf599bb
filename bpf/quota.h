// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// CPU quotas, and who spends them.
#pragma once

#include "identity.h"

// The process that uses most of a quota, found by a running majority vote (Boyer-Moore) in which
// each turn on a CPU counts by its length.
struct spender {
	struct task_ref thread;
	u64 lead;
	u32 global_pid;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, u64); // struct task_group *
	__type(value, struct spender);
} spenders SEC(".maps");

static __always_inline struct task_ref refer_to(struct task_struct *task)
{
	return (struct task_ref){.task = (u64)task, .global_tid = task->pid};
}

static __always_inline struct task_struct *referred(struct task_ref ref)
{
	struct task_struct *task = (void *)ref.task;

	return ref.global_tid && task && BPF_CORE_READ(task, pid) == ref.global_tid ? task : NULL;
}

// The nearest group at or above the task's own that has a quota.
static __always_inline struct task_group *quota_group(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->sched_task_group->cfs_bandwidth.quota))
		return NULL;

	struct task_group *group = task->sched_task_group;

	for (int i = 0; i < 8 && group; i++, group = group->parent)
		if (group->cfs_bandwidth.quota != ~0ULL)
			return group;
	return NULL;
}

static __noinline void note_spending(struct task_struct *task, u64 ran)
{
	struct task_group *group = quota_group(task);

	if (!group)
		return;

	u64 key = (u64)group, quota = group->cfs_bandwidth.quota;
	struct spender *known = bpf_map_lookup_elem(&spenders, &key);
	struct spender mine = {};

	if (known && known->global_pid != task->tgid && known->lead >= ran) {
		known->lead -= ran;
		return;
	}
	mine.thread.task = (u64)task;
	mine.thread.global_tid = task->pid;
	mine.global_pid = task->tgid;
	mine.lead = ran;
	if (known)
		mine.lead = known->global_pid == task->tgid ? known->lead + ran : ran - known->lead;
	// Cap the lead at the quota, so that an old lead does not outlast a period.
	if (mine.lead > quota)
		mine.lead = quota;
	if (known)
		*known = mine;
	else
		bpf_map_update_elem(&spenders, &key, &mine, BPF_ANY);
}

// Names the other process that spent the quota for which a task was throttled.
static __always_inline void name_spender(struct thread *t, struct task_struct *task)
{
	struct spender *spender = bpf_map_lookup_elem(&spenders, &t->quota);
	struct task_group *group = (void *)t->quota;

	if (!spender || spender->global_pid == task->tgid ||
	    !bpf_core_field_exists(task->sched_task_group->cfs_bandwidth.quota) ||
	    spender->lead < BPF_CORE_READ(group, cfs_bandwidth.quota) / 4)
		return;

	struct task_struct *other = referred(spender->thread);

	if (!other)
		return;
	identify(&t->wait.parties[0], other);
	t->wait.h.flags |= WAIT_WAKER;
}
