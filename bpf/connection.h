// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Events in the life of a connection that a target uses.
#pragma once

#include "files.h"
#include "identity.h"

// Copies a pointer through memory, so that the verifier forgets its type and lets it be used as a
// number.
static __always_inline struct sock *untyped(const struct sock *sk)
{
	struct sock *copy = NULL;

	bpf_probe_read_kernel(&copy, sizeof(copy), &sk);
	return copy;
}

// Returns the state of a socket that a target has used, or NULL. The kernel reuses sockets' memory,
// so the inode must match. A closed socket that is still sending has none, and then its ports must.
static __always_inline struct socket_state *state_of(struct sock *sk)
{
	u64 key = (u64)sk;
	struct socket_state *state = bpf_map_lookup_elem(&sockets, &key);

	if (!state)
		return NULL;

	u64 object = BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino);

	return (object ? object == state->object : ports_of(sk) == state->ports) ? state : NULL;
}

static __always_inline struct connection_record begin_event(u8 event, u64 object, u64 from, u64 now)
{
	return (struct connection_record){
		.h = {.type = RECORD_CONNECTION,
		      .detail = event,
		      .cpu = bpf_get_smp_processor_id(),
		      .time = now,
		      .duration = elapsed(from, now)},
		.object = object,
	};
}

static __always_inline void emit_event(struct connection_record *r)
{
	emit(&r->h, __builtin_offsetof(struct connection_record, listener) + sizeof(r->listener));
}

// Reports that the current task has just accepted a descriptor. A TCP socket notes when it was
// established (in rcvq_space.time) and keeps that until it is first read, which gives its time in
// the accept queue.
static __noinline void report_accept(struct thread *t, struct task_struct *task, s32 fd, u64 now)
{
	struct file *file = file_of(task, fd);

	if (kind_of(file) != OBJECT_SOCKET)
		return;

	struct sock *sk = sock_of(file);
	u64 object = name_socket((u64)sk, BPF_CORE_READ(file, f_inode, i_ino), now), since = 0;

	if (BPF_CORE_READ(sk, sk_protocol) == IPPROTO_TCP)
		since = BPF_CORE_READ((struct tcp_sock *)sk, rcvq_space.time) * MICROSECOND;

	struct connection_record r = begin_event(CONNECTION_ACCEPTED, object, since ?: now, now);

	struct file *listener = file_of(task, SYSCALL_ARG0(user_regs(task)));

	r.listener = BPF_CORE_READ(listener, f_inode, i_ino);
	r.h.pid = t->run.h.pid;
	r.h.tid = t->run.h.tid;
	emit_event(&r);
}
