// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The socket group: a record at each send and receive on an IP or Unix socket.
// Of the bytes, only the ids of an HTTP/1 traceparent header leave the kernel.
#include "held.h"
#include "listener.h"
#include "look.h"
#include "metrics/unix.h"
#include "turnaround.h"
#include "wait.h"

#define LARGE 2048
#define DNS_PORT 53
#define HEAD_BYTES 2048
#define TRACEPARENT_BYTES 72 // "traceparent: " and its value, rounded up

#define EVERY_BYTE(b) (0x0101010101010101ULL * (b))
#define WORD4(a, b, c, d) ((u32)(a) | (u32)(b) << 8 | (u32)(c) << 16 | (u32)(d) << 24)

struct head {
	u64 reader; // the last tid to use the buffer: a probe that is preempted may find it reused
	char bytes[HEAD_BYTES + TRACEPARENT_BYTES + 16];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct head);
} heads SEC(".maps");

static __always_inline struct head *this_head(void)
{
	u32 zero = 0;

	return bpf_map_lookup_elem(&heads, &zero);
}

static __always_inline bool is_method(u32 word)
{
	return word == WORD4('G', 'E', 'T', ' ') || word == WORD4('P', 'O', 'S', 'T') ||
	       word == WORD4('P', 'U', 'T', ' ') || word == WORD4('D', 'E', 'L', 'E') ||
	       word == WORD4('P', 'A', 'T', 'C') || word == WORD4('H', 'E', 'A', 'D') ||
	       word == WORD4('O', 'P', 'T', 'I');
}

// Returns the offset after "traceparent:" at the start of a line, or 0. It scans eight bytes at a
// time, and checks only the last newline among them. That is enough: the line is longer than eight
// bytes, so the newline before it is the last in its word.
__noinline u32 find_traceparent(u32 length)
{
	struct head *head = this_head();

	if (!head)
		return 0;
#pragma nounroll
	for (u32 at = 0; at < HEAD_BYTES && at < length; at += 8) {
		u64 x = *(u64 *)(head->bytes + at) ^ EVERY_BYTE('\n');
		u64 newlines =
			~(((x & EVERY_BYTE(0x7f)) + EVERY_BYTE(0x7f)) | x) & EVERY_BYTE(0x80);

		if (!newlines)
			continue;
		newlines |= newlines >> 8;
		newlines |= newlines >> 16;
		newlines |= newlines >> 32;

		u32 line = at + ((newlines >> 7) * EVERY_BYTE(1) >> 56 & 15);
		u64 first = *(u64 *)(head->bytes + line) | EVERY_BYTE(0x20);
		u32 second = *(u32 *)(head->bytes + line + 8) | 0x00202020;

		if (first == (WORD4('t', 'r', 'a', 'c') | (u64)WORD4('e', 'p', 'a', 'r') << 32) &&
		    second == WORD4('e', 'n', 't', ':'))
			return line + 12;
	}
	return 0;
}

// The first buffer of the read or write that the task is in.
static __always_inline u64 user_buffer(struct task_struct *task, u64 *length)
{
	struct pt_regs *regs = user_regs(task);
	u8 bytes = shape_of(syscall_of(task, regs)) & BYTES_MASK;
	u64 at = SYSCALL_ARG1(regs);

	if (!bytes)
		return 0;
	if (bytes == BYTES_FLAT)
		return at;
	if (bytes == BYTES_MSGHDR)
		at = read_user_word(at + 16);

	u64 first = read_user_word(at + 8);

	if (first < *length)
		*length = first;
	return read_user_word(at);
}

static __always_inline void read_request(struct transfer_record *r, struct task_struct *task)
{
	u64 length = r->result, buffer = user_buffer(task, &length);
	struct head *head = this_head();

	if (!buffer || !head || length < 16 || !is_method(read_user_word(buffer)))
		return;
	r->h.flags |= TRANSFER_REQUEST;
	if (length > HEAD_BYTES)
		length = HEAD_BYTES;
	*(volatile u64 *)&head->reader = r->h.tid;
	barrier_var(length);
	if (length > HEAD_BYTES || bpf_probe_read_user(head->bytes, length, (void *)buffer))
		return;

	u64 at = find_traceparent(length);

	barrier_var(at);
	if (!at || at > HEAD_BYTES)
		return;
	if (head->bytes[at] == ' ')
		at++;

	char *value = head->bytes + at;

	if (at + 55 > length || value[2] != '-' || value[35] != '-' || value[52] != '-')
		return;
	bpf_probe_read_kernel(r->trace_id, sizeof(r->trace_id), value + 3);
	bpf_probe_read_kernel(r->span_id, sizeof(r->span_id), value + 36);
	if (*(volatile u64 *)&head->reader == r->h.tid)
		r->h.flags |= TRANSFER_TRACE;
}

// Returns whether the current task has just sent to a name server from a socket that is not
// connected, as the resolvers of musl and Netty do. Only the call's arguments have the address.
__noinline int is_lookup(void)
{
	struct task_struct *task = current_task();
	struct pt_regs *regs = user_regs(task);
	u8 bytes = shape_of(syscall_of(task, regs)) & BYTES_MASK;
	u64 address =
		bytes == BYTES_MSGHDR ? read_user_word(SYSCALL_ARG1(regs)) : SYSCALL_ARG4(regs);

	return __builtin_bswap16(read_user_word(address) >> 16) == DNS_PORT;
}

// Records a send or a receive. typed: the verifier knows that sk points to a struct sock.
static __always_inline void transfer(struct sock *sk, bool typed, int result, u16 flags)
{
	struct task_struct *task = current_task();
	struct cpu *cpu = this_cpu();
	bool is_send = flags & TRANSFER_SEND;
	u64 turnaround = slow_turnaround(sk, typed, result, is_send);

	// A database spends most of its calls here, before any map is searched.
	if (!cpu || (cpu->muted == (u64)task && result < LARGE && !turnaround))
		return;

	u16 family = typed ? sk->__sk_common.skc_family : BPF_CORE_READ(sk, __sk_common.skc_family);

	if (no_timeline && family != AF_UNIX)
		return;

	struct thread *t = running_thread(task);

	if (counting && typed && t && family == AF_UNIX && result > 0)
		count_round_trip(t, sk, flags & TRANSFER_SEND);
	if (t && family != AF_UNIX)
		t->networked = true;
	if (no_timeline)
		return;
	// Always record a large transfer: it may be a batch of spans, which shows that its sender
	// is traced.
	if (!t || (result < LARGE && !t->traced && !spend_allowance(t) &&
		   !(turnaround && spend_slow_call(t)))) {
		if (!counting && (!t || t->is_graceless))
			cpu->muted = (u64)task;
		return;
	}
	if (family != AF_INET && family != AF_INET6 && family != AF_UNIX)
		return;

	u64 now = bpf_ktime_get_ns(), key = (u64)sk, g = 0;

	// With the syscall probes on, every call has had its look already.
	if (sheds_short_spans && t->m && !attached[SYSCALLS] && family != AF_UNIX &&
	    is_accepted(sk, typed))
		g = GO_G_REGISTER(user_regs(task));
	set_busy(t);
	if (g && g == t->deferred.g && key == t->deferred.sk &&
	    continues_deferred(t, result, is_send, now)) {
		clear_busy(t);
		return;
	}

	u64 object = typed ? sk->sk_socket->file->f_inode->i_ino
			   : BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino);
	struct socket_state *state = known_socket(key, object);
	u64 unread = is_send ? 0 : take_unread(sk, typed, state, result, now);

	if (!state && family == AF_UNIX && !is_send && result > 0)
		unread = since_mates_send((u64)untyped(sk), now);
	if (g && !is_send && is_deferrable(t, state, g, result, unread, now)) {
		defer_receive(t, task, g, now);
		if (result > 0)
			defer_request(t, key, object, result, unread, now);
		clear_busy(t);
		return;
	}
	if (!attached[SYSCALLS])
		look(t, task, now, is_send ? AT_SYSCALL : AT_READ);
	if (!state || elapsed(state->announced, now) > ANNOUNCE_EVERY) {
		name_socket((u64)BPF_CORE_READ(sk, sk_socket, sk), object, now);
		state = known_socket(key, object);
	}

	struct transfer_record *r = &t->transfer;

	r->h = header_of(t, RECORD_TRANSFER, now);
	r->h.duration = unread;
	r->h.flags = flags;
	r->object = object;
	r->result = result;
	r->turnaround_us = at_most(turnaround / MICROSECOND, ~0ULL);
	if (is_send && family != AF_UNIX && state && !(u16)state->ports && is_lookup())
		r->h.flags |= TRANSFER_LOOKUP;
	if (state && result > 0) {
		state->unanswered = !is_send;
		r->h.flags |= track_held(sk, typed, state, is_send, now);
	}
	if (result == -EAGAIN) {
		t->empty_socket = object;
		t->was_full = is_send;
	} else {
		if (read_headers && result > 0)
			read_request(r, task);
		if (r->h.flags & TRANSFER_TRACE)
			emit(&r->h, sizeof(*r));
		else
			emit(&r->h, __builtin_offsetof(struct transfer_record, trace_id));
	}
	clear_busy(t);
}

SEC("tp_btf/sock_send_length")
int PROBE(SOCKETS, on_send, struct sock *sk, int result)
{
	transfer(sk, true, result, TRANSFER_SEND);
	return 0;
}

SEC("tp_btf/sock_recv_length")
int PROBE(SOCKETS, on_receive, struct sock *sk, int result, int flags)
{
	if (!(flags & MSG_PEEK))
		transfer(sk, true, result, 0);
	return 0;
}

// These three programs stand in for the two above; see internal/kernel/fallback.
SEC("fexit")
int PROBE(SOCKETS, on_send_at_function, struct socket *socket, void *message, u64 size, int result)
{
	return handle_on_send(ctx, socket->sk, result);
}

SEC("fexit")
int PROBE(SOCKETS, on_receive_at_function, struct socket *socket, void *message, u64 size,
	  int flags, int result)
{
	return handle_on_receive(ctx, socket->sk, result, flags);
}

SEC("tp_btf/sys_exit")
int PROBE(SOCKETS, on_send_at_syscall, struct pt_regs *regs, long result)
{
	struct task_struct *task = current_task();

	if (!thread_of(task))
		return 0;

	long nr = syscall_of(task, regs);
	u8 shape = shape_of(nr);
	struct file *file = shape & BYTES_MASK ? file_of(task, SYSCALL_ARG0(regs)) : NULL;
	u64 flags = nr == NR_RECVFROM ? SYSCALL_ARG3(regs) : 0;

	if ((shape & (BYTES_MASK | TAKES_IN)) == (BYTES_MSGHDR | TAKES_IN))
		flags = SYSCALL_ARG2(regs);
	if (file && !(flags & MSG_PEEK) && kind_of(file) == OBJECT_SOCKET)
		transfer(sock_of(file), false, result, shape & TAKES_IN ? 0 : TRANSFER_SEND);
	return 0;
}

// Names a local peer that is not a target, as its bytes arrive. A target's own sends are recorded
// anyway.
static __always_inline void name_peer(struct sock *sk, struct socket_state *state, u64 now)
{
	struct task_struct *task = current_task();

	state->peer_named = now;
	if (thread_of(task) || !is_at_other_end((u64)sk) || !state_of(sk))
		return;

	struct connection_record r = begin_event(CONNECTION_ANSWERED, state->object, now, now);

	identify(&r.peer, task);
	emit(&r.h, sizeof(r));
}

// This program belongs to the tcp group, and is shed with it. Only sockets that a target has used
// are in the map.
SEC("tp_btf/sk_data_ready")
int PROBE(TCP, on_readable, struct sock *sk)
{
	if (sk->__sk_common.skc_state == TCP_LISTEN) {
		if (sk->sk_protocol == IPPROTO_TCP && sk->sk_ack_backlog > sk->sk_max_ack_backlog)
			note_full_listener((u64)untyped(sk));
		return 0;
	}

	u64 key = (u64)sk;
	struct socket_state *state = bpf_map_lookup_elem(&sockets, &key);

	if (!state || state->readable > attached[TCP])
		return 0;

	u64 now = bpf_ktime_get_ns();

	state->readable = now;
	if (elapsed(state->peer_named, now) > SECOND)
		name_peer(untyped(sk), state, now);
	return 0;
}
