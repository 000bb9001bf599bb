// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Only the receiver's targets are recorded. They are the tasks that the timeline's probes keep
// a state for, so internal/replay/flight puts the map of ../threads.h in the place of
// target_threads.
#pragma once

// How that map is keyed. This object and the timeline's each have a second build, with -DFALLBACK,
// for older kernels (../tasks.h), and a kernel may need that build of only one of them.
enum {
	ALL_ARE_TARGETS, // the map is not used
	BY_ADDRESS,	 // a hash map, by the address of a task_struct
	BY_TASK,	 // task storage
};

// This must agree with the type of the map, so unlike other settings it must be constant when the
// programs are verified.
const volatile u32 target_key SEC(".rodata.fixed");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, u8);
} target_threads SEC(".maps");

// The probes find a new process of a cgroup or a pod by a poll, which is too late for its first
// connections. With this set, a service that starts outside the targets is `undecided` until user
// space has read its STARTED record. User space drops the records of a service that is not a
// target.
const volatile bool targets_come_late;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, u32); // service
	__type(value, u8);
} undecided SEC(".maps");

static __always_inline bool current_is_target(void)
{
	if (target_key == ALL_ARE_TARGETS)
		return true;
	if (target_key == BY_TASK)
		return bpf_task_storage_get(&target_threads,
					    bpf_get_current_task_btf()->group_leader, 0, 0);

	struct task_struct *task = current_task();
	u64 leader = (u64)BPF_CORE_READ(task, group_leader);

	return bpf_map_lookup_elem(&target_threads, &leader);
}

// `member` must be the current process's.
static __always_inline bool is_recorded(struct member *member)
{
	u32 service = member->service;

	return current_is_target() ||
	       (targets_come_late && bpf_map_lookup_elem(&undecided, &service));
}

static __always_inline struct member *recorded_member(void)
{
	struct member *member = current_member();

	return member && is_recorded(member) ? member : NULL;
}
