// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The metrics of TCP. Its events come in interrupts, so a claim ties each connection to
// the owner of the thread that opened it, or of the listener that accepted it. Socket storage would
// do for that, but newer kernels do not let an iterator reach it through a file.
#pragma once

#include "../connection.h"
#include "../listener.h"
#include "cells.h"

enum tcp_event { TCP_CONNECTED, TCP_ACCEPTED, TCP_FAILED, TCP_CLOSED };

struct claim {
	u64 owner;
	u64 made;
	u64 counted; // the start of the census that last counted it
	u32 resent;  // the retransmits that have been counted
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 65536);
	__type(key, u64); // struct sock *
	__type(value, struct claim);
} claims SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct service);
	__type(value, u64); // struct sock *
} claimed_listeners SEC(".maps");

// Returns a socket's claim, unless it is stale: while the probes were detached, the socket's memory
// may have gone to another socket.
static __always_inline struct claim *claim_on(u64 sk)
{
	struct claim *c = bpf_map_lookup_elem(&claims, &sk);

	return c && c->made >= attached[TCP] ? c : NULL;
}

static __always_inline struct claim *claim(u64 sk, u64 owner)
{
	struct claim c = {owner, bpf_ktime_get_ns()};

	c.resent = BPF_CORE_READ((struct tcp_sock *)sk, total_retrans);
	bpf_map_update_elem(&claims, &sk, &c, BPF_ANY);
	return bpf_map_lookup_elem(&claims, &sk);
}

static __always_inline void local_end(struct service *key, struct sock *sk)
{
	service_of(key, sk, false);
	key->net = (u64)BPF_CORE_READ(sk, __sk_common.skc_net.net);
}

static __always_inline void note_listener(struct sock *sk)
{
	struct service key;
	u64 address = (u64)sk;

	local_end(&key, sk);
	bpf_map_update_elem(&claimed_listeners, &key, &address, BPF_ANY);
}

// Returns the owner of the listener at an address, or 0 unless a target still listens there.
static __always_inline u64 listener_at(struct service *key)
{
	u64 *address = bpf_map_lookup_elem(&claimed_listeners, key);
	struct claim *c = address ? claim_on(*address) : NULL;

	if (!c)
		return 0;

	struct sock *sk = (void *)*address;

	return BPF_CORE_READ(sk, __sk_common.skc_num) == key->port ? c->owner : 0;
}

// Returns the owner of a socket that is just opening, or 0 if it is no target's.
static __always_inline u64 opener_of(struct sock *sk, int is)
{
	if (is != TCP_ESTABLISHED) {
		struct thread *t = thread_of(current_task());

		return t ? t->tally.owner : 0;
	}

	struct service key;

	local_end(&key, sk);

	u64 owner = listener_at(&key);

	key.address = 0;
	return owner ?: listener_at(&key);
}

static __always_inline void count_path(struct claim *c, struct tcp_sock *tcp)
{
	u32 rtt = BPF_CORE_READ(tcp, srtt_us); // in eighths of a microsecond

	if (!rtt)
		return;
	count(c->owner, TCP_RTT, 0, rtt * MICROSECOND / 8, NULL);
	count(c->owner, TCP_WINDOW, 0, BPF_CORE_READ(tcp, snd_cwnd), NULL);
}

// One retransmit event may cover many segments, so take the count from the socket.
static __always_inline void count_resent(struct sock *sk)
{
	struct claim *c = claim_on((u64)sk);

	if (!c)
		return;

	u32 resent = BPF_CORE_READ((struct tcp_sock *)sk, total_retrans);

	if (resent > c->resent)
		count(c->owner, TCP_RESENT, 0, resent - c->resent, NULL);
	c->resent = resent;
}

static __always_inline void count_transition(struct sock *sk, int was, int is)
{
	u64 key = (u64)sk;

	if (is == TCP_SYN_SENT || is == TCP_LISTEN ||
	    (was == TCP_SYN_RECV && is == TCP_ESTABLISHED)) {
		u64 owner = opener_of(sk, is);

		if (!owner) {
			// Drop any stale claim: a census may have claimed an earlier socket in this
			// memory just as it closed.
			bpf_map_delete_elem(&claims, &key);
			return;
		}
		claim(key, owner);
		if (is == TCP_LISTEN)
			note_listener(sk);
		else if (is == TCP_ESTABLISHED)
			count(owner, TCP_EVENT, TCP_ACCEPTED, 1, NULL);
		return;
	}

	struct claim *c = claim_on(key);

	if (!c || was == is)
		return;
	if (was == TCP_ESTABLISHED)
		count_path(c, (void *)sk);
	if (is == TCP_ESTABLISHED)
		count(c->owner, TCP_EVENT, TCP_CONNECTED, 1, NULL);
	if (is != TCP_CLOSE)
		return;
	if (was != TCP_LISTEN)
		count(c->owner, TCP_EVENT, was == TCP_SYN_SENT ? TCP_FAILED : TCP_CLOSED, 1, NULL);
	bpf_map_delete_elem(&claims, &key);
}
