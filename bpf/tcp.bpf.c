// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The tcp group: what holds bytes back on a target's connections. These events
// come in timers and interrupts, so they belong to a socket and never to a task.
#include "held.h"
#include "listener.h"
#include "meter.h"
#include "metrics/tcp.h"

static __always_inline void report(struct sock *sk, struct socket_state *state, u8 event, u64 from,
				   u64 now)
{
	struct connection_record r = begin_event(event, state->object, from, now);

	if (event == CONNECTION_OPENED) {
		r.h.pid = state->pid;
		r.h.tid = state->tid;
	}
	name_socket((u64)sk, state->object, now);
	emit_event(&r);
}

static __always_inline void report_overflow(struct sock *sk, struct socket_state *state, u64 since,
					    u64 now)
{
	u64 listener = meets_full_listener((u64)sk, since);

	if (!listener)
		return;

	struct connection_record r = begin_event(CONNECTION_OVERFLOWED, state->object, now, now);

	r.listener = listener;
	name_socket((u64)sk, state->object, now);
	emit_event(&r);
}

static __always_inline void begin_connecting(struct sock *sk, struct thread *t, u64 now)
{
	struct socket_state *state =
		track_socket((u64)sk, BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino));

	if (!state)
		return;
	state->opened = now;
	state->pid = t->run.h.pid;
	state->tid = t->run.h.tid;
	report_overflow(sk, state, now, now);
	state->announced = 0; // announce it again: it has no local port yet
}

// Notes the listeners that fill while on_readable is shed. A new connection begins as a copy of its
// listener, so the head of an empty list in it still points into that listener. It joins the accept
// queue, on the same CPU, just before it is established.
static __always_inline void watch_listener(const struct sock *sk, int is)
{
	struct cpu *cpu = this_cpu();

	if (!cpu)
		return;
	if (is == TCP_SYN_RECV) {
		cpu->listener = (u64)BPF_CORE_READ((struct tcp_sock *)untyped(sk),
						   tsorted_sent_queue.next) -
				bpf_core_field_offset(struct tcp_sock, tsorted_sent_queue);
	} else if (cpu->listener) {
		if (is_full((struct sock *)cpu->listener))
			note_full_listener(cpu->listener);
		cpu->listener = 0;
	}
}

SEC("tp_btf/inet_sock_set_state")
int PROBE(TCP, on_tcp_state, const struct sock *sk, int was, int is)
{
	if (sk->sk_protocol != IPPROTO_TCP)
		return 0;
	if (counting)
		count_transition(untyped(sk), was, is);
	if (no_timeline)
		return 0;
	if (sheds_tcp && (is == TCP_SYN_RECV || was == TCP_SYN_RECV))
		watch_listener(sk, is);
	if (is == TCP_SYN_SENT) {
		struct thread *t = thread_of(current_task());

		if (t)
			begin_connecting(untyped(sk), t, bpf_ktime_get_ns());
	} else if (was == TCP_SYN_SENT) {
		struct sock *opened = untyped(sk);
		struct socket_state *state = state_of(opened);
		u64 now = bpf_ktime_get_ns();

		if (state && state->opened && elapsed(state->opened, now) >= MILLISECOND)
			report(opened, state, CONNECTION_OPENED, state->opened, now);
	}
	return 0;
}

// Check for a full listener not only on a SYN: it also drops the last ACK of a handshake that it
// had let begin, and then the first bytes.
SEC("tp_btf/tcp_retransmit_skb")
int PROBE(TCP, on_retransmit, const struct sock *typed)
{
	struct sock *sk = untyped(typed);
	struct socket_state *state = state_of(sk);

	if (counting)
		count_resent(sk);
	if (!state)
		return 0;

	u64 now = bpf_ktime_get_ns();
	bool connecting = typed->__sk_common.skc_state == TCP_SYN_SENT;

	if (state->opened && BPF_CORE_READ((struct tcp_sock *)sk, bytes_acked) <= 1)
		report_overflow(sk, state, connecting ? now : state->opened, now);
	report(sk, state, CONNECTION_RESENT, state->segment ?: now, now);
	return 0;
}

// A segment has arrived and is not yet processed, so the socket still shows what held its unsent
// bytes back.
SEC("tp_btf/tcp_probe")
int PROBE(TCP, on_segment, struct sock *typed)
{
	struct tcp_sock *tcp = with_unsent(typed, true);

	if (!tcp)
		return 0;

	struct sock *sk = untyped(typed);
	struct socket_state *state = state_of(sk);

	if (!state)
		return 0;

	u64 now = bpf_ktime_get_ns(), since = 0;
	u8 event = why_unsent(tcp, true);

	if (event == CONNECTION_WINDOW_SHUT)
		since = state->segment;
	else if (event == CONNECTION_NAGLED)
		since = BPF_CORE_READ((struct tcp_sock *)sk, tcp_wstamp_ns);
	state->segment = now;
	if (since && elapsed(since, now) >= MILLISECOND)
		report(sk, state, event, since, now);
	return 0;
}
