// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Whose metrics a thread adds to. A process has an owner of its own, which user space
// can name after its service. But processes may come by the thousand, so only a few in
// each interval get their own owner at exec. The rest share an owner with the processes of the
// same executable, cgroup and ancestry, until a census finds that they have lasted.
#pragma once

#include "cells.h"
#include "paths.h"

struct owner {
	u64 ancestor; // the nearest owner in its ancestry that was one process's own
	u64 started, cgroups[2];
	u64 pid; // 0 if it is shared
	char executable[64];
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, u64);
	__type(value, struct owner);
} owners SEC(".maps");

// How many more processes may get an owner of their own. User space resets it whenever it takes the
// cells.
volatile s32 owner_slots;

static __always_inline bool take_owner_slot(void)
{
	if (owner_slots <= 0)
		return false;
	owner_slots--;
	return true;
}

// Turns each digit among eight characters into a 0, so that the threads of a pool have the same
// name.
static __always_inline u64 without_digits(u64 text)
{
	const u64 ones = 0x0101010101010101;
	u64 x = text ^ '0' * ones;
	u64 digits = ~(((x & 0x7f * ones) + (0x80 - 10) * ones) | x) & 0x80 * ones;

	return text & ~((digits >> 7) * 0x0f);
}

static __always_inline void note_name(struct thread *t, struct task_struct *task)
{
	u64 *name = t->tally.names.words;

	name[0] = name[1] = 0;
	bpf_core_read_str(name, 16, &task->comm);
	name[0] = without_digits(name[0]);
	name[1] = without_digits(name[1]);
}

WALKED_ONCE int assign_owner(struct thread *t, u64 leader_address, u32 exclusive)
{
	if (!counting || !t)
		return 0;

	struct task_struct *task = (void *)leader_address;
	struct dentry *file = BPF_CORE_READ(task, mm, exe_file, f_path.dentry);
	struct owner owner = {.ancestor = t->tally.ancestor};

	if (!file) // it is exiting
		return 0;
	owner.cgroups[0] = label_cgroup((u64)BPF_CORE_READ(task, cgroups, dfl_cgrp, kn));
	if (bpf_core_field_exists(task->sched_task_group))
		owner.cgroups[1] =
			label_cgroup((u64)BPF_CORE_READ(task, sched_task_group, css.cgroup, kn));

	u64 id = (BPF_CORE_READ(file, d_name.hash_len) * MIX + owner.cgroups[0]) * MIX +
		 owner.cgroups[1];

	if (exclusive) {
		owner.pid = t->run.h.pid;
		owner.started = BPF_CORE_READ(task, start_time);
		id = (id * MIX + owner.pid) * MIX + owner.started;
	} else {
		id = id * MIX + owner.ancestor;
	}
	id |= 1ULL << 63;
	if (!bpf_map_lookup_elem(&owners, &id)) {
		bpf_probe_read_kernel_str(owner.executable, sizeof(owner.executable),
					  BPF_CORE_READ(file, d_name.name));
		bpf_map_update_elem(&owners, &id, &owner, BPF_NOEXIST);
	}
	t->tally.owner = id;
	if (exclusive)
		t->tally.ancestor = id;
	return 0;
}

static __always_inline void inherit_owner(struct thread *t, struct task_struct *task,
					  struct thread *parent)
{
	if (!parent || !parent->tally.owner) {
		assign_owner(t, (u64)BPF_CORE_READ(task, group_leader), take_owner_slot());
		return;
	}
	t->tally.owner = parent->tally.owner;
	t->tally.ancestor = parent->tally.ancestor;
}
