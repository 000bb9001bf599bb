// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Where members and streams are kept. streams.h includes this once it has the types.
#pragma once

#if defined(FALLBACK)

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__type(key, u32); // pid
	__type(value, struct member);
} members SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 32768);
	__type(key, u64); // struct sock *
	__type(value, struct stream);
} streams SEC(".maps");

static const struct stream blank_stream;

static __always_inline struct member *current_member(void)
{
	u32 pid = pid_of(current_task());

	return bpf_map_lookup_elem(&members, &pid);
}

static __always_inline struct member *make_member(struct task_struct *task, struct member *first)
{
	bpf_map_update_elem(&members, &first->pid, first, BPF_NOEXIST);
	return bpf_map_lookup_elem(&members, &first->pid);
}

static __always_inline struct stream *find_stream(struct sock *sk, bool create)
{
	u64 key = (u64)sk;
	struct stream *s = bpf_map_lookup_elem(&streams, &key);

	if (s || !create)
		return s;
	bpf_map_update_elem(&streams, &key, &blank_stream, BPF_NOEXIST);
	return bpf_map_lookup_elem(&streams, &key);
}

// The time and the CPU make a unique id: no CPU sees two new sockets in one nanosecond.
static __always_inline u64 cookie_of(struct sock *sk, u64 now)
{
	return now << 12 | bpf_get_smp_processor_id();
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(reap_member, struct task_struct *task)
{
	if (((struct task_struct___flight *)task)->signal->live.counter)
		return 0;

	u32 pid = pid_of(task);

	bpf_map_delete_elem(&members, &pid);
	return 0;
}

static __always_inline int drop_stream(struct sock *sk)
{
	u64 key = (u64)sk;

	if (bpf_map_lookup_elem(&streams, &key))
		bpf_map_delete_elem(&streams, &key);
	return 0;
}

SEC("fentry/inet_sock_destruct")
int BPF_PROG(reap_stream, struct sock *sk)
{
	return drop_stream(sk);
}

SEC("fentry/unix_sock_destructor")
int BPF_PROG(reap_unix_stream, struct sock *sk)
{
	return drop_stream(sk);
}

#else

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct member);
} members SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_SK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct stream);
} streams SEC(".maps");

static __always_inline struct member *current_member(void)
{
	return bpf_task_storage_get(&members, current_task()->group_leader, 0, 0);
}

static __always_inline struct member *make_member(struct task_struct *task, struct member *first)
{
	return bpf_task_storage_get(&members, task, first, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline struct stream *find_stream(struct sock *sk, bool create)
{
	return bpf_sk_storage_get(&streams, sk, 0, create ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
}

static __always_inline u64 cookie_of(struct sock *sk, u64 now)
{
	return bpf_get_socket_cookie(sk);
}

#endif
