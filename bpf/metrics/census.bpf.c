// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The census: a walk over the targets' threads and sockets once an interval, for the metrics that
// are levels. It costs nothing in between.
#include "../wait.h"
#include "tcp.h"

// When this census began, and the one before.
volatile u64 census_began, last_census;

struct census_entry {
	u64 owner, started;
	u64 watched, idle; // when it was first watched, and its idle time since
	u64 code;	   // where the program's code begins
	struct binary binary;
	u32 pid, tid;
	u64 name[2];
	u32 is_go, g_status;
};

SEC("iter/task")
int count_threads(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *t = task ? thread_of(task) : NULL;

	if (!t || !t->phase || !task->mm)
		return 0;

	u64 now = bpf_ktime_get_ns(), started = task->group_leader->start_time;

	// A process that has lasted gets an owner of its own. It may also have moved to another
	// cgroup.
	if (elapsed(started, now) > SECOND)
		assign_owner(t, (u64)BPF_CORE_READ(task, group_leader), true);

	struct runtime_layout *layout = bpf_map_lookup_elem(&binaries, &t->binary);
	struct census_entry h = {
		.owner = t->tally.owner,
		.started = started,
		.watched = t->tally.watched,
		.idle = t->tally.idle,
		.code = task->mm->start_code,
		.binary = t->binary,
		.pid = t->run.h.pid,
		.tid = t->run.h.tid,
		.name = {t->tally.names.words[0], t->tally.names.words[1]},
		.is_go = layout && layout->go.is_go,
		.g_status = layout ? layout->go.g_status : 0,
	};

	if (t->phase == WAITING && is_idle(t))
		h.idle += elapsed(t->since, t->woken ?: now);
	bpf_seq_write(ctx->meta->seq, &h, sizeof(h));
	return 0;
}

#if defined(FALLBACK)
#define is_socket(file) (kind_of(file) == OBJECT_SOCKET)
#else
#define is_socket(file) bpf_sock_from_file(file)
#endif

static __always_inline int visit_socket(struct bpf_iter__task_file *ctx, bool counts)
{
	struct task_struct *task = ctx->task;
	struct file *file = ctx->file;
	struct thread *t = task && file && is_socket(file) ? thread_of(task) : NULL;

	if (!t)
		return 0;

	struct sock *sk = sock_of(file);
	u16 family = BPF_CORE_READ(sk, __sk_common.skc_family);
	u8 state = BPF_CORE_READ(sk, __sk_common.skc_state);

	if ((family != AF_INET && family != AF_INET6) ||
	    BPF_CORE_READ(sk, sk_type) != SOCK_STREAM ||
	    BPF_CORE_READ(sk, sk_protocol) != IPPROTO_TCP || state == TCP_CLOSE)
		return 0;

	struct claim *c = claim_on((u64)sk) ?: claim((u64)sk, t->tally.owner);

	if (state == TCP_LISTEN)
		note_listener(sk);
	// Several processes may hold the socket. The first that the census meets is its owner.
	if (!c || !counts || c->counted == census_began)
		return 0;
	c->counted = census_began;
	c->owner = t->tally.owner;
	count(c->owner, TCP_STATE, state, 1, NULL);
	if (state == TCP_LISTEN)
		count(c->owner, TCP_BACKLOG, 0, BPF_CORE_READ(sk, sk_ack_backlog), NULL);
	else if (state == TCP_ESTABLISHED &&
		 BPF_CORE_READ((struct tcp_sock *)sk, tcp_mstamp) * MICROSECOND > last_census)
		count_path(c, (void *)sk);
	return 0;
}

// Gives an owner to the sockets that were opened while no probe watched.
SEC("iter/task_file")
int claim_sockets(struct bpf_iter__task_file *ctx)
{
	return visit_socket(ctx, false);
}

SEC("iter/task_file")
int count_sockets(struct bpf_iter__task_file *ctx)
{
	return visit_socket(ctx, true);
}
