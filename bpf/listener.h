// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Full accept queues. The kernel has no tracepoint where it drops a SYN for a full queue, so each
// listener is noted as it fills, and looked at when a target connects to it.
#pragma once

#include "state.h"

struct service {
	u64 net; // set only for a loopback address, which differs in each network namespace
	u32 address, port;
};

struct listener {
	u64 sk, filled;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct service);
	__type(value, struct listener);
} listeners SEC(".maps");

// Makes the key of a socket's local or remote address. An IPv6 address is folded into one word, and
// an IPv4-mapped address gives the same key as the IPv4 address.
static __always_inline void service_of(struct service *key, struct sock *sk, bool remote)
{
	u32 words[4] = {};

	if (BPF_CORE_READ(sk, __sk_common.skc_family) == AF_INET)
		words[3] = remote ? BPF_CORE_READ(sk, __sk_common.skc_daddr)
				  : BPF_CORE_READ(sk, __sk_common.skc_rcv_saddr);
	else if (bpf_core_field_exists(sk->__sk_common.skc_v6_daddr) && remote)
		bpf_core_read(words, sizeof(words), &sk->__sk_common.skc_v6_daddr);
	else if (bpf_core_field_exists(sk->__sk_common.skc_v6_daddr))
		bpf_core_read(words, sizeof(words), &sk->__sk_common.skc_v6_rcv_saddr);
	key->address = words[0] ^ words[1] ^ (words[2] == 0xffff0000 ? 0 : words[2]) ^ words[3];
	key->port = remote ? __builtin_bswap16(BPF_CORE_READ(sk, __sk_common.skc_dport))
			   : BPF_CORE_READ(sk, __sk_common.skc_num);
	key->net = 0;
	if ((key->address & 0xff) == 127 || key->address == 0x01000000)
		key->net = (u64)BPF_CORE_READ(sk, __sk_common.skc_net.net);
}

static __always_inline bool is_full(struct sock *listener)
{
	return (BPF_CORE_READ(listener, __sk_common.skc_state) & 0xff) == TCP_LISTEN &&
	       BPF_CORE_READ(listener, sk_ack_backlog) >
		       BPF_CORE_READ(listener, sk_max_ack_backlog);
}

// Notes that a listener is full. It may be bound to the wildcard address, so the key comes from the
// last connection in its queue, which has a real one.
__noinline int note_full_listener(u64 sock_address)
{
	struct inet_connection_sock *sk = (void *)sock_address;
	struct listener listener = {sock_address, bpf_ktime_get_ns()};
	struct service key;

	service_of(&key, BPF_CORE_READ(sk, icsk_accept_queue.rskq_accept_tail, sk), false);
	bpf_map_update_elem(&listeners, &key, &listener, BPF_ANY);
	return 0;
}

// Returns the inode of the listener that a socket connects to, if that listener is full or has
// filled since a time. Otherwise returns 0.
__noinline u64 meets_full_listener(u64 sock_address, u64 since)
{
	struct service key;

	service_of(&key, (void *)sock_address, true);

	struct listener *listener = bpf_map_lookup_elem(&listeners, &key);

	if (!listener)
		return 0;

	struct sock *sk = (void *)listener->sk;

	if (BPF_CORE_READ(sk, __sk_common.skc_num) != key.port ||
	    (listener->filled <= since && !is_full(sk)))
		return 0;
	return BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino);
}
