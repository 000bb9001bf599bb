// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What holds a TCP socket's bytes back. While the probe of each segment is shed, the socket's own
// sends and receives find that out.
#pragma once

#include "connection.h"

// In this file, typed says that the verifier knows that sk points to a struct sock.
#define OF_TCP(field) (typed ? tcp->field : BPF_CORE_READ(tcp, field))

// Returns a socket as a TCP socket, or NULL if it is none.
static __always_inline struct tcp_sock *as_tcp(struct sock *sk, bool typed)
{
	if (typed)
		return bpf_skc_to_tcp_sock(sk);
	if (BPF_CORE_READ(sk, sk_protocol) != IPPROTO_TCP ||
	    BPF_CORE_READ(sk, sk_type) != SOCK_STREAM)
		return NULL;
	return (struct tcp_sock *)sk;
}

// Returns a TCP socket that has unsent bytes, or NULL.
static __always_inline struct tcp_sock *with_unsent(struct sock *sk, bool typed)
{
	struct tcp_sock *tcp = as_tcp(sk, typed);

	return tcp && OF_TCP(write_seq) != OF_TCP(snd_nxt) ? tcp : NULL;
}

// Returns CONNECTION_WINDOW_SHUT, CONNECTION_NAGLED, or 0 if neither holds the unsent bytes.
static __always_inline u8 why_unsent(struct tcp_sock *tcp, bool typed)
{
	u32 next = OF_TCP(snd_nxt), mss = OF_TCP(mss_cache), unsent = OF_TCP(write_seq) - next,
	    room = OF_TCP(snd_una) + OF_TCP(snd_wnd) - next;

	if (room < unsent && room < mss)
		return CONNECTION_WINDOW_SHUT;
	if (unsent >= mss || !OF_TCP(packets_out))
		return 0;

	struct tcp_sock *plain = (void *)untyped((void *)tcp);

	return BPF_CORE_READ_BITFIELD_PROBED(plain, nonagle) & TCP_NAGLE_OFF_OR_CORK
		       ? 0
		       : CONNECTION_NAGLED;
}

// Notes what a send has left unsent, and returns the flags that say so in its record. The receive
// that follows reports the delay: by then the socket knows when its last bytes left.
static __always_inline u16 track_held(struct sock *sk, bool typed, struct socket_state *state,
				      bool is_send, u64 now)
{
	if (is_send) {
		struct tcp_sock *tcp = sheds_tcp && attached[TCP] ? with_unsent(sk, typed) : NULL;

		state->held = now;
		state->held_by = tcp ? why_unsent(tcp, typed) : 0;
		return state->held_by == CONNECTION_NAGLED ? TRANSFER_NAGLED : 0;
	}
	if (!state->held_by || with_unsent(sk, typed))
		return 0;

	u64 left = BPF_CORE_READ((struct tcp_sock *)untyped(sk), first_tx_mstamp) * MICROSECOND;
	struct connection_record r = begin_event(state->held_by, state->object, state->held, left);

	state->held_by = 0;
	if (r.h.duration >= MILLISECOND && left <= now)
		emit_event(&r);
	return 0;
}
