// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The flight recorder: what chosen services send and receive on their sockets. It is
// an object of its own, so that a collector that records nothing loads none of it.
#include "late.h"

#define PIECE 16384
#if defined(FALLBACK)
#define MAX_PIECES 64 // the verifier walks every iteration
#else
#define MAX_PIECES 2048
#endif

enum layout { NO_BYTES, FLAT, VECTOR, MESSAGE };

#if defined(__TARGET_ARCH_x86)
enum { READ = 0, WRITE = 1, READV = 19, WRITEV, SENDTO = 44, RECVFROM, SENDMSG, RECVMSG };
#else
enum { READ = 63, WRITE, READV, WRITEV, SENDTO = 206, RECVFROM, SENDMSG = 211, RECVMSG };
#endif

static __always_inline enum layout layout_of(long nr)
{
	if (nr == READ || nr == WRITE || nr == SENDTO || nr == RECVFROM)
		return FLAT;
	if (nr == READV || nr == WRITEV)
		return VECTOR;
	return nr == SENDMSG || nr == RECVMSG ? MESSAGE : NO_BYTES;
}

struct piece {
	struct record record;
	u8 bytes[PIECE];
	u64 users;
};

// A scratch buffer for each direction: a probe never interrupts itself.
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__type(key, u32);
	__type(value, struct piece);
} pieces SEC(".maps");

struct copy {
	struct record record;
	struct {
		u64 at, length;
	} buffer;
	u64 vector, left;
};

static __noinline long copy_piece(u64 index, struct copy *c)
{
	u32 slot = c->record.kind == SENT;
	struct piece *piece = bpf_map_lookup_elem(&pieces, &slot);

	if (!piece || !c->left)
		return 1;
	if (!c->buffer.length) {
		c->vector += sizeof(c->buffer);
		return bpf_probe_read_user(&c->buffer, sizeof(c->buffer),
					   (void *)c->vector - sizeof(c->buffer)) != 0;
	}

	u64 length = c->left < c->buffer.length ? c->left : c->buffer.length;

	barrier_var(length);
	if (length > PIECE)
		length = PIECE;
	if (bpf_probe_read_user(piece->bytes, length, (void *)c->buffer.at))
		return 1;
	c->left -= length;
	c->buffer.at += length;
	c->buffer.length -= length;
	piece->record = c->record;
	piece->record.result = length;
	if (c->record.kind == SENT)
		piece->record.written -= c->left;
	else
		piece->record.read -= c->left;
	submit(&piece->record, sizeof(piece->record) + length);
	return 0;
}

static __always_inline void copy(struct record *record, int result)
{
	struct task_struct *task = current_task();
	struct pt_regs *regs = user_regs(task);
	enum layout layout = layout_of(syscall_of(task, regs));
	struct copy c = {.record = *record, .vector = SYSCALL_ARG1(regs), .left = result};

	if (layout == FLAT) {
		c.buffer.at = c.vector;
		c.buffer.length = result;
	} else if (layout == MESSAGE) {
		bpf_probe_read_user(&c.vector, sizeof(c.vector), (void *)c.vector + 16);
	}
#if defined(FALLBACK)
	for (int i = 0; layout != NO_BYTES && i < MAX_PIECES && !copy_piece(i, &c); i++)
		;
#else
	if (layout != NO_BYTES)
		bpf_loop(MAX_PIECES, copy_piece, &c, 0);
#endif
	if (c.left) {
		c.record.flags |= IS_OPAQUE;
		c.record.result = c.left;
		submit(&c.record, sizeof(c.record));
	}
}

static __always_inline void transfer(struct sock *sk, int result, u8 kind)
{
	struct member *member = current_member();

	if (!member || result == -EAGAIN || result == -EINTR || result <= -ERESTARTSYS)
		return;
	if (!is_recorded(member)) {
		struct stream *former = find_stream(sk, false);

		if (former)
			former->asked = 0; // or else late.h would copy the replies from the packets
		return;
	}

	u16 family = sk->__sk_common.skc_family, port = sk->__sk_common.skc_dport;
	u64 now = bpf_ktime_get_ns();

	if (family != AF_INET && family != AF_INET6 && family != AF_UNIX)
		return;
	// Of datagrams, only what may be a resolver's answer is of use.
	if (sk->sk_type != SOCK_STREAM) {
		struct record record = {.time = now,
					.service = member->service,
					.kind = kind,
					.flags = IS_DATAGRAM};

		if (kind == RECEIVED && family != AF_UNIX && result > 0 &&
		    (!port || port == __builtin_bswap16(DNS_PORT)) && !is_omitted(DNS_PORT) &&
		    !is_omitted(sk->__sk_common.skc_num))
			copy(&record, result);
		return;
	}

	struct stream *s = stream_of(sk, member, 0, now);

	if (!s || s->flags & IS_OMITTED || (!result && kind == SENT))
		return;

	struct record record =
		record_of(sk, s, kind, kind == RECEIVED && s->arrived ? s->arrived : now);

	s->arrived = 0;
	s->asked = kind == SENT && s->flags & IS_DIALED ? now : 0;
	if (result > 0) {
		copy(&record, result);
	} else {
		record.result = result;
		submit(&record, sizeof(record));
	}
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(on_send, struct sock *sk, int result)
{
	METERED;
	transfer(sk, result, SENT);
	return 0;
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(on_receive, struct sock *sk, int result, int flags)
{
	METERED;
	if (!(flags & MSG_PEEK))
		transfer(sk, result, RECEIVED);
	return 0;
}

// On older kernels, several fexit programs replace the two tracepoints above
// (internal/kernel/fallback). They share a scratch buffer, and one can preempt another.
static __always_inline void transfer_exclusively(struct sock *sk, int result, u8 kind)
{
	u32 slot = kind == SENT;
	struct piece *piece = current_member() ? bpf_map_lookup_elem(&pieces, &slot) : NULL;

	if (!piece)
		return;
	__sync_fetch_and_add(&piece->users, 1);
	if (*(volatile u64 *)&piece->users == 1)
		transfer(sk, result, kind);
	else
		__sync_fetch_and_add(&lost, 1);
	__sync_fetch_and_add(&piece->users, -1);
}

SEC("fexit")
int BPF_PROG(on_send_at_function, struct socket *socket, void *message, u64 size, int result)
{
	METERED;
	transfer_exclusively(socket->sk, result, SENT);
	return 0;
}

SEC("fexit")
int BPF_PROG(on_receive_at_function, struct socket *socket, void *message, u64 size, int flags,
	     int result)
{
	METERED;
	if (!(flags & MSG_PEEK))
		transfer_exclusively(socket->sk, result, RECEIVED);
	return 0;
}

SEC("tp_btf/sk_data_ready")
int BPF_PROG(on_readable, struct sock *sk)
{
	METERED;
	struct stream *s = find_stream(sk, false);

	if (s && !s->arrived)
		s->arrived = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_state, struct sock *sk, int old, int new)
{
	METERED;
	if (new == TCP_SYN_SENT) {
		struct member *member = recorded_member();

		if (member)
			stream_of(sk, member, IS_DIALED | IS_CONNECTED, bpf_ktime_get_ns());
		return 0;
	}

	struct stream *s = find_stream(sk, false);

	if (!s)
		return 0;

	struct record record = record_of(sk, s, CLOSED, bpf_ktime_get_ns());
	int error = BPF_CORE_READ((struct sock___flight *)sk, sk_err);

	if (old == TCP_SYN_SENT && (new == TCP_ESTABLISHED || error)) {
		record.kind = CONNECTED;
		record.result = -error;
		s->described = 0; // describe the stream again, now that it has a local port
	} else if (new == TCP_FIN_WAIT1 && s->asked) {
		abandon(sk, &record);
	} else if (new != TCP_FIN_WAIT1 &&new != TCP_LAST_ACK &&new != TCP_CLOSE) {
		return 0;
	}
	submit(&record, sizeof(record));
	return 0;
}

struct name {
	char text[64];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 256);
	__type(key, struct name);
	__type(value, u8);
} executables SEC(".maps");

static __always_inline struct member *enrol(struct task_struct *task, u32 service)
{
	struct member first = {service ?: pid_of(task), pid_of(task)};
	struct member *member = first.pid ? make_member(task, &first) : NULL;

	if (member)
		*member = first; // the process may have been in a service that is not a target
	return member;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	METERED;
	struct member *member = recorded_member();

	if (member && child->pid == child->tgid)
		enrol(child, member->service);
	return 0;
}

// A service is enrolled here, and not by a poll, since it opens its connections at once. A service
// that is not a target yet is enrolled too, since the timeline's exec probe may run after this one.
SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	METERED;
	struct member *member = recorded_member();
	struct name file = {}, comm = {};

	bpf_probe_read_kernel_str(file.text, sizeof(file.text),
				  BPF_CORE_READ(task, mm, exe_file, f_path.dentry, d_name.name));
	bpf_core_read_str(comm.text, sizeof(task->comm), &task->comm);
	if (!member &&
	    (bpf_map_lookup_elem(&executables, &file) || bpf_map_lookup_elem(&executables, &comm)))
		member = enrol(task, 0);
	if (member && member->pid == member->service) {
		struct record record = {
			.time = bpf_ktime_get_ns(), .service = member->service, .kind = STARTED};
		u8 yes = 1;

		if (targets_come_late && !current_is_target())
			bpf_map_update_elem(&undecided, &record.service, &yes, BPF_ANY);
		if (!submit(&record, sizeof(record)))
			bpf_map_delete_elem(&undecided, &record.service);
	}
	return 0;
}

// User space runs read_clock directly, to learn the offset between its own clock and the probes'.
u64 clock_reading;

SEC("raw_tp")
int read_clock(void *ctx)
{
	clock_reading = bpf_ktime_get_ns();
	return 0;
}

// The types from which internal/kernel/generate writes Go's constants. The function is never
// loaded: it only keeps them in the object's BTF.
struct record_types {
	enum kind kind;
	enum record_flags flags;
	struct record record;
	struct description description;
};

static __attribute__((used)) void keep_record_types(struct record_types *types)
{
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
