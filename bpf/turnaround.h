// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Slow calls of a thread whose socket calls are otherwise left out, such as a busy proxy's. A TCP
// socket knows the ticks in which bytes last came and left, so the call that ends a slow exchange
// can tell how long that took, with no state of ours.
#pragma once

#include "quick.h"

// A quicker exchange cannot explain much of a slow span.
#define MIN_SLOW_TURNAROUND (20 * MILLISECOND)

// Every send of a long download looks like a slow answer, so a thread records only this many slow
// calls in each period of its allowance.
#define MAX_SLOW_CALLS 256

// Returns how long a server took to make the send, or its peer to bring the receive, that has just
// returned. It is 0 if that was quick, or if the call is a request.
static __always_inline u64 slow_turnaround(struct sock *sk, bool typed, int result, bool is_send)
{
	if (result <= 0 || is_send != is_accepted(sk, typed))
		return 0;

	struct tcp_sock *tcp = as_tcp(sk, typed);

	if (!tcp)
		return 0;

	s32 ticks = OF_TCP(lsndtime) - OF_TCP(inet_conn.icsk_ack.lrcvtime);
	s64 ns = (s64)(is_send ? ticks : -ticks) * tick_ns;

	return ns >= (s64)MIN_SLOW_TURNAROUND ? ns : 0;
}

// Returns whether a slow call may be recorded beyond the thread's allowance.
static __always_inline bool spend_slow_call(struct thread *t)
{
	if (t->slow_calls >= MAX_SLOW_CALLS)
		return false;
	t->slow_calls++;
	return true;
}
