// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Where the state of each watched thread is kept. state.h includes this once it has the type.
#pragma once

#if defined(FALLBACK)

// Preallocated, because these kernels let a perf event's program use no other kind of hash map.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 32768);
	__type(key, u64); // struct task_struct *
	__type(value, struct thread);
} threads SEC(".maps");

static const struct thread blank_thread;

static __always_inline struct thread *thread_of(struct task_struct *task)
{
	u64 key = (u64)task;

	return bpf_map_lookup_elem(&threads, &key);
}

static __always_inline struct thread *make_thread(struct task_struct *task)
{
	u64 key = (u64)task;

	bpf_map_update_elem(&threads, &key, &blank_thread, BPF_NOEXIST);
	return bpf_map_lookup_elem(&threads, &key);
}

static __always_inline void drop_thread(struct task_struct *task)
{
	u64 key = (u64)task;

	bpf_map_delete_elem(&threads, &key);
}

#else

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

static __always_inline struct thread *thread_of(struct task_struct *task)
{
	// The idle task and kernel threads have no storage at all, which spares the call.
	if (bpf_core_field_exists(task->bpf_storage) && !task->bpf_storage)
		return NULL;
	return bpf_task_storage_get(&threads, task, 0, 0);
}

static __always_inline struct thread *make_thread(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline void drop_thread(struct task_struct *task)
{
	bpf_task_storage_delete(&threads, task);
}

#endif
