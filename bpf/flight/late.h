// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Replies that the program may never read. Their bytes reach no buffer of the program's, so they
// are copied from the packets. The helper that copies a packet writes only to a perf buffer.
#pragma once

#include "meter.h"
#include "streams.h"

#define SLOW_REPLY 2000000 // ns
#define MAX_SEGMENT 60000
#define MAX_AHEAD (1 << 20)

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, 4);
	__uint(value_size, 4);
} segments SEC(".maps");

// A connection that was closed while it waited for a reply has no socket left to find it by.
struct abandoned {
	u64 stream;
	u32 written, read;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, u32); // the peer's port and the local port, as in a TCP header
	__type(value, struct abandoned);
} abandoned SEC(".maps");

struct tcp_header {
	u32 ports, number, acknowledged;
	u8 words, flags;
};

static __always_inline void abandon(struct sock *sk, struct record *at)
{
	struct abandoned left = {at->stream, at->written, at->read};
	u32 ports = sk->__sk_common.skc_dport |
		    (u32)BPF_CORE_READ((struct inet_sock *)sk, inet_sport) << 16;

	bpf_map_update_elem(&abandoned, &ports, &left, BPF_ANY);
}

static __always_inline u8 *read_tcp_header(struct sk_buff *skb, struct tcp_header *tcp)
{
	u8 *at = BPF_CORE_READ(skb, head) + BPF_CORE_READ(skb, transport_header);

	return bpf_probe_read_kernel(tcp, sizeof(*tcp), at) ? NULL : at + 4 * (tcp->words >> 4);
}

static __always_inline void keep_segment(struct sk_buff *skb, u64 stream, struct tcp_header *tcp,
					 u8 *payload)
{
	s64 offset = payload - BPF_CORE_READ(skb, data);
	u64 length = skb->len < MAX_SEGMENT ? skb->len : MAX_SEGMENT;
	struct record record = {
		.time = bpf_ktime_get_ns(),
		.stream = stream,
		.kind = SEGMENT,
		.read = __builtin_bswap32(tcp->number),
		.written = offset,
		.result = length,
	};

	if (offset >= 0 && offset < length)
		bpf_skb_output(skb, &segments, length << 32 | BPF_F_CURRENT_CPU, &record,
			       sizeof(record));
}

SEC("tp_btf/tcp_probe")
int BPF_PROG(on_segment, struct sock *sk, struct sk_buff *skb)
{
	METERED;
	struct stream *s = find_stream(sk, false);
	struct tcp_header tcp;
	u8 *payload;

	if (s && s->asked && bpf_ktime_get_ns() - s->asked > SLOW_REPLY &&
	    (payload = read_tcp_header(skb, &tcp)))
		keep_segment(skb, s->cookie, &tcp, payload);
	return 0;
}

// Both sequence numbers must fit, so that no other connection's bytes are taken.
SEC("tp_btf/kfree_skb")
int BPF_PROG(on_drop, struct sk_buff *skb)
{
	METERED;
	struct tcp_header tcp;
	u8 *payload = read_tcp_header(skb, &tcp);
	struct abandoned *left = payload ? bpf_map_lookup_elem(&abandoned, &tcp.ports) : NULL;

	if (left && __builtin_bswap32(tcp.acknowledged) - left->written + 1 <= 2 &&
	    __builtin_bswap32(tcp.number) - left->read < MAX_AHEAD)
		keep_segment(skb, left->stream, &tcp, payload);
	return 0;
}
