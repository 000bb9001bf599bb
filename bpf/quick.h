// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Which socket calls of a Go server are deferred, as deferred.h describes.
#pragma once

#include "deferred.h"
#include "held.h"

// Each thread has a request recorded in full this often, for the sample and the baselines.
#define RECORD_EVERY (250 * MILLISECOND)

// A thread that answers this many quick requests in that time pauses the scans of goqueue.h.
#define MIN_QUICK_COUNT 16

const volatile u32 tick_ns;

// Returns a lower bound on how long the bytes that a TCP socket has just returned had lain unread.
// The socket knows the tick in which the last bytes came, and when it last did anything.
static __always_inline u64 least_unread(struct sock *sk, bool typed, u64 now)
{
	struct tcp_sock *tcp = as_tcp(sk, typed);

	if (!tcp)
		return 0;

	u32 came = OF_TCP(inet_conn.icsk_ack.lrcvtime);
	u64 active = OF_TCP(tcp_mstamp);
	s32 ticks = (u32)bpf_jiffies64() - came - 1;
	u64 by_ticks = ticks > 0 ? (u64)ticks * tick_ns : 0;
	u64 by_activity = elapsed((active + 1) * MICROSECOND, now);

	return by_ticks > by_activity ? by_ticks : by_activity;
}

// Returns how long ago a target last sent on the other end of a Unix socket, or 0.
__noinline u64 since_mates_send(u64 sock_address, u64 now)
{
	struct sock *mate = BPF_CORE_READ((struct unix_sock *)sock_address, peer);
	struct socket_state *state = state_of(mate);

	return state && state->held ? elapsed(state->held, now) : 0;
}

// Returns how long the bytes that a socket has just returned had lain unread, or 0 if that is not
// known. state may be NULL.
static __always_inline u64 take_unread(struct sock *sk, bool typed, struct socket_state *state,
				       int result, u64 now)
{
	u64 readable = state ? state->readable : 0;

	if (state)
		state->readable = 0;
	// The first bytes of a connection come before the probes know its socket.
	if (sheds_tcp || !attached[TCP] || readable <= attached[TCP])
		return result > 0 ? least_unread(sk, typed, now) : 0;
	return elapsed(readable, now);
}

// An accepted TCP socket has a copy of its listener's backlog.
static __always_inline bool is_accepted(struct sock *sk, bool typed)
{
	return typed ? sk->sk_max_ack_backlog : BPF_CORE_READ(sk, sk_max_ack_backlog);
}

// Returns whether a call by the goroutine of the deferred request is its answer, or the read that
// finds no next request. Either needs no record yet.
static __always_inline bool continues_deferred(struct thread *t, int result, bool is_send, u64 now)
{
	struct deferred *d = &t->deferred;

	if (!is_quick(d, now))
		return false;
	if (is_send && result > 0) {
		d->answer.h = header_of(t, RECORD_TRANSFER, now);
		d->answer.h.flags = TRANSFER_SEND;
		d->answer.object = d->request.object;
		d->answer.result = result;
		t->looked = now;
		return true;
	}
	if (is_send || !d->answer.h.time)
		return false;
	drop_deferred(t, now);
	return result <= 0; // or else the next request has come already
}

// Returns whether a receive by the goroutine g needs no record yet. state may be NULL.
static __always_inline bool is_deferrable(struct thread *t, struct socket_state *state, u64 g,
					  int result, u64 unread, u64 now)
{
	if (g == t->deferred.g || (state && state->unanswered)) // the goroutine is inside a request
		return false;
	// A goroutine that finds a quick connection empty is idle, or only watches the client.
	if (result <= 0)
		return result == -EAGAIN && g != t->g && (!state || state->deferred);
	if (state) {
		if (state->deferred)
			state->back_off = 0; // the last request that was deferred proved quick
		state->deferred = false;
		if (state->undeferred) {
			state->undeferred--;
			return false;
		}
	}
	if (elapsed(t->recorded, now) > RECORD_EVERY) {
		if (t->quick_count >= MIN_QUICK_COUNT &&
		    elapsed(t->recorded, now) < 2 * RECORD_EVERY)
			pause_scans(t, now);
		t->recorded = now;
		t->quick_count = 0;
		return false;
	}
	if (unread >= MAX_QUICK || (g == t->g && !t->empty_socket))
		return false;
	if (state)
		state->deferred = true;
	return true;
}

// Notes that the goroutine g has the thread with no record, and ends the visit of the one before.
static __always_inline void defer_receive(struct thread *t, struct task_struct *task, u64 g,
					  u64 now)
{
	if (t->deferred.g)
		settle_deferred(g, now);
	if (t->g)
		record_switches(t, task, 0, now, AT_READ);
	t->empty_socket = 0;
	t->deferred.looked = t->looked;
	t->quick_g = g;
	t->quick_at = t->looked = now;
}

// Follows defer_receive, for a receive that returned a request.
static __always_inline void defer_request(struct thread *t, u64 sk, u64 object, int bytes,
					  u64 unread, u64 now)
{
	struct deferred *d = &t->deferred;

	d->g = t->quick_g;
	d->sk = sk;
	d->request.h = header_of(t, RECORD_TRANSFER, now);
	d->request.h.duration = unread;
	d->request.object = object;
	d->request.result = bytes;
	d->answer.h.time = t->quick_g = t->quick_at = 0;
}
