// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Round trips on Unix sockets.
#pragma once

#include "../connection.h"
#include "cells.h"

enum role { ROLE_CLIENT = 1, ROLE_SERVER };

struct exchange {
	u64 asked; // when a client sent a request that is not answered yet
	u64 role;
};

#if defined(FALLBACK)

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, u64); // the socket's inode
	__type(value, struct exchange);
} exchanges SEC(".maps");

static const struct exchange no_exchange;

static __always_inline struct exchange *exchange_on(struct sock *sk)
{
	u64 key = sk->sk_socket->file->f_inode->i_ino;
	struct exchange *e = bpf_map_lookup_elem(&exchanges, &key);

	if (e)
		return e;
	bpf_map_update_elem(&exchanges, &key, &no_exchange, BPF_NOEXIST);
	return bpf_map_lookup_elem(&exchanges, &key);
}

#else

struct {
	__uint(type, BPF_MAP_TYPE_SK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct exchange);
} exchanges SEC(".maps");

static __always_inline struct exchange *exchange_on(struct sock *sk)
{
	return bpf_sk_storage_get(&exchanges, sk, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

#endif

// The server's end is the one with a name. If both or neither have one, it is the end that receives
// first.
static __always_inline u32 role_of(struct unix_sock *sk, bool sends)
{
	struct unix_sock *peer = (void *)BPF_CORE_READ(sk, peer);
	bool named = BPF_CORE_READ(sk, addr), peer_named = BPF_CORE_READ(peer, addr);

	return (named != peer_named ? peer_named : sends) ? ROLE_CLIENT : ROLE_SERVER;
}

static __always_inline void count_round_trip(struct thread *t, struct sock *sk, bool sends)
{
	struct exchange *e = exchange_on(sk);

	if (!e)
		return;
	if (!e->role)
		e->role = role_of((void *)untyped(sk), sends);
	if (e->role != ROLE_CLIENT)
		return;
	if (e->asked <= attached[SOCKETS]) {
		e->asked = sends ? bpf_ktime_get_ns() : 0;
	} else if (!sends) {
		count(t->tally.owner, UNIX_RTT, 0, elapsed(e->asked, bpf_ktime_get_ns()), NULL);
		e->asked = 0;
	}
}
