// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Which processes are recorded, and what is known of their sockets.
#pragma once

#include "types.h"

// User space forgets an idle stream, so each stream is described again this often.
#define DESCRIBE_EVERY 5000000000ULL
#define DNS_PORT 53

// A process is recorded exactly when its thread group leader has a member and the process is a
// target. A service is the process that was chosen, with its descendants.
struct member {
	u32 service, pid;
};

struct stream {
	u64 cookie, described;
	u64 arrived; // when the bytes that are yet to be read began to come
	u64 asked;   // when a request was sent that has had no answer yet
	struct member owner;
	u8 flags;
};

#include "storage.h"
#include "targets.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 256);
	__type(key, u16);
	__type(value, u8);
} omitted_ports SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); // set at load
} traffic SEC(".maps");

static __always_inline bool is_omitted(u16 port)
{
	return bpf_map_lookup_elem(&omitted_ports, &port);
}

u64 lost;

// User space reads on a timer. It is woken only for a new service, or once the buffer is a quarter
// full.
static __always_inline bool submit(struct record *record, u64 size)
{
	bool urgent = record->kind == STARTED ||
		      bpf_ringbuf_query(&traffic, BPF_RB_AVAIL_DATA) >
			      bpf_ringbuf_query(&traffic, BPF_RB_RING_SIZE) / 4;

	if (!bpf_ringbuf_output(&traffic, record, size,
				urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		return true;
	__sync_fetch_and_add(&lost, 1);
	return false;
}

static __always_inline struct record record_of(struct sock *sk, struct stream *s, u8 kind, u64 now)
{
	struct record record = {
		.time = now,
		.stream = s->cookie,
		.service = s->owner.service,
		.pid = s->owner.pid,
		.kind = kind,
		.flags = s->flags,
		.family = sk->__sk_common.skc_family,
	};

	if (s->flags & IS_TCP) {
		record.written = BPF_CORE_READ((struct tcp_sock *)sk, write_seq);
		record.read = BPF_CORE_READ((struct tcp_sock___flight *)sk, copied_seq);
	}
	return record;
}

// Both ends of a Unix connection go by the listener's path, which only the accepted end has.
static __always_inline void describe_unix(struct sock *sk, struct description *d)
{
	struct unix_address *address = BPF_CORE_READ((struct unix_sock *)sk, addr);

	if (!address) {
		struct unix_sock *peer = (void *)BPF_CORE_READ((struct unix_sock *)sk, peer);

		address = BPF_CORE_READ(peer, addr);
		d->record.flags |= IS_DIALED;
	}

	u64 length = BPF_CORE_READ(address, len) - 2;

	if (length > 108)
		return;
	d->path_length = length;
	bpf_probe_read_kernel(d->path, length, address->name[0].sun_path);
}

static __always_inline void describe(struct sock *sk, struct stream *s, u64 now)
{
	struct description d = {.record = record_of(sk, s, DESCRIBED, now)};

	if (d.record.family == AF_UNIX) {
		describe_unix(sk, &d);
		if (!d.path_length) { // a socket pair
			s->flags |= IS_OMITTED;
			s->described = now;
			return;
		}
	} else {
		d.local_port = sk->__sk_common.skc_num;
		d.peer_port = __builtin_bswap16(sk->__sk_common.skc_dport);
		// An accepted socket inherits its listener's backlog, which is rarely 0.
		if (!sk->sk_max_ack_backlog)
			d.record.flags |= IS_DIALED;
		if (is_omitted(d.peer_port) ||
		    (!(s->flags & IS_CONNECTED) && is_omitted(d.local_port)))
			d.record.flags |= IS_OMITTED;
	}
	if (d.record.family == AF_INET) {
		*(u32 *)d.local = sk->__sk_common.skc_rcv_saddr;
		*(u32 *)d.peer = sk->__sk_common.skc_daddr;
	} else if (d.record.family == AF_INET6) {
		bpf_core_read(d.local, 16, &sk->__sk_common.skc_v6_rcv_saddr);
		bpf_core_read(d.peer, 16, &sk->__sk_common.skc_v6_daddr);
	}
	s->flags = d.record.flags;
	if (!submit(&d.record, sizeof(d)))
		return;
	s->described = now;
	s->flags &= ~IS_FIRST;
}

static __always_inline struct stream *stream_of(struct sock *sk, struct member *owner, u8 flags,
						u64 now)
{
	struct stream *s = find_stream(sk, true);

	if (!s) {
		__sync_fetch_and_add(&lost, 1);
		return NULL;
	}
	if (!s->cookie) {
		s->cookie = cookie_of(sk, now);
		s->owner = *owner;
		s->flags = flags | IS_FIRST | (sk->sk_protocol == IPPROTO_TCP ? IS_TCP : 0);
	}
	if (!s->described || now - s->described > DESCRIBE_EVERY)
		describe(sk, s, now);
	return s;
}
