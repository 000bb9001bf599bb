// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Records refer to files, cgroups and sockets by a number. These functions
// return that number, and announce what it stands for when that is due.
//
// They are global so that the verifier walks each once; such functions take
// kernel pointers as integers.
#pragma once

#include "emit.h"

#define MAX_DEPTH 16
#define MIX 0x9e3779b97f4a7c15ULL

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, u64);
	__type(value, u64); // when it was announced
} named SEC(".maps");

struct socket_state {
	u64 object;
	u64 announced;
	u64 readable; // when the oldest unread bytes came
	u64 opened;   // when the socket sent its first SYN
	u64 segment;  // when a segment last arrived while the socket had unsent bytes
	u64 peer_named;
	u64 held;     // when a send left bytes unsent
	u32 held_by;  // the connection_event that held them, or 0
	u32 pid, tid; // the thread that opened the socket
	u32 ports;
	// For deferred.h: a request on record awaits its answer; the last request was deferred; how
	// many more are not to be; and how many will not be after the next that proves slow.
	u8 unanswered, deferred, undeferred, back_off;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 32768);
	__type(key, u64); // struct sock *
	__type(value, struct socket_state);
} sockets SEC(".maps");

static __always_inline struct name_record *begin_name(u64 object, u64 now)
{
	u64 *at = bpf_map_lookup_elem(&named, &object);

	if (at && elapsed(*at, now) < ANNOUNCE_EVERY)
		return NULL;

	struct name_record *r = reserve(sizeof(*r));

	if (!r)
		return NULL;
	bpf_map_update_elem(&named, &object, &now, BPF_ANY);
	r->h = (struct header){.type = RECORD_NAME,
			       .cpu = bpf_get_smp_processor_id(),
			       .flags = NAME_TRUNCATED,
			       .time = now};
	r->object = object;
	return r;
}

// Appends one component to a path. The length so far is kept in the record, where the verifier does
// not track it through the loop.
static __always_inline bool add_part(struct name_record *r, const void *part)
{
	u64 used = *(volatile u16 *)&r->h.size;

	if (used >= NAME_BYTES)
		return false;

	long n = bpf_probe_read_kernel_str(r->parts + used, NAME_PART, part);

	if (n <= 0)
		return false;
	r->h.size = used + n;
	return true;
}

static __always_inline void end_name(struct name_record *r)
{
	r->h.size += __builtin_offsetof(struct name_record, parts);
	bpf_ringbuf_submit(r, BPF_RB_NO_WAKEUP);
}

// Returns a file's number. The name's hash covers its directory, so a renamed file gets a new
// number.
static __always_inline u64 file_object(struct file *file)
{
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	return ((u64)dentry * MIX + BPF_CORE_READ(dentry, d_name.hash_len)) * MIX +
	       (u64)BPF_CORE_READ(file, f_path.mnt);
}

static __always_inline void write_file_path(struct name_record *r, struct file *file)
{
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
	void *vfs = BPF_CORE_READ(file, f_path.mnt);
	struct mount *mount = vfs - bpf_core_field_offset(struct mount, mnt);

	for (int i = 0; i < MAX_DEPTH; i++) {
		if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
			struct mount *above = BPF_CORE_READ(mount, mnt_parent);

			if (above == mount) {
				r->h.flags = 0;
				break;
			}
			dentry = BPF_CORE_READ(mount, mnt_mountpoint);
			mount = above;
			continue;
		}

		struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

		if (!add_part(r, BPF_CORE_READ(dentry, d_name.name)) || parent == dentry)
			break;
		dentry = parent;
	}
}

__noinline u64 name_file(u64 file_address, u64 now)
{
	u64 object = file_object((void *)file_address) | 1ULL << 63;
	struct name_record *r = begin_name(object, now);

	if (r) {
		write_file_path(r, (void *)file_address);
		end_name(r);
	}
	return object;
}

static __always_inline u64 cgroup_object(struct kernfs_node *node)
{
	return ((u64)node * MIX + BPF_CORE_READ(node, id)) * MIX | 1ULL << 63;
}

static __always_inline void write_cgroup_path(struct name_record *r, struct kernfs_node *node)
{
	for (int i = 0; i < MAX_DEPTH; i++) {
		struct kernfs_node *parent = kernfs_parent(node);

		if (!parent) {
			r->h.flags = 0;
			break;
		}
		if (!add_part(r, BPF_CORE_READ(node, name)))
			break;
		node = parent;
	}
}

__noinline u64 name_cgroup(u64 node_address, u64 now)
{
	if (!node_address)
		return 0;

	u64 object = cgroup_object((void *)node_address);
	struct name_record *r = begin_name(object, now);

	if (r) {
		write_cgroup_path(r, (void *)node_address);
		end_name(r);
	}
	return object;
}

static __always_inline u32 ports_of(struct sock *sk)
{
	return BPF_CORE_READ(sk, __sk_common.skc_num) << 16 |
	       __builtin_bswap16(BPF_CORE_READ(sk, __sk_common.skc_dport));
}

static __always_inline void read_unix_path(struct endpoints_record *r, struct unix_sock *sk)
{
	struct unix_address *address = BPF_CORE_READ(sk, addr);
	struct unix_sock *peer = (void *)BPF_CORE_READ(sk, peer);

	r->mate = BPF_CORE_READ((struct sock *)peer, sk_socket, file, f_inode, i_ino);
	if (!address)
		address = BPF_CORE_READ(peer, addr);
	if (!address)
		return;

	u64 len = BPF_CORE_READ(address, len) - sizeof(short);

	barrier_var(len);
	if (len > sizeof(r->path))
		return;
	r->path_len = len;
	bpf_probe_read_kernel(r->path, len, address->name[0].sun_path);
}

// An accepted socket has a copy of its listener's backlog, unless that is 0. The SYN of a socket
// that has connected counts as a byte.
static __always_inline u32 side_of(struct sock *sk)
{
	if (BPF_CORE_READ(sk, sk_protocol) != IPPROTO_TCP)
		return SIDE_UNKNOWN;
	if (BPF_CORE_READ(sk, sk_max_ack_backlog))
		return SIDE_ACCEPTED;
	return BPF_CORE_READ((struct tcp_sock *)sk, bytes_acked) ? SIDE_DIALED : SIDE_UNKNOWN;
}

static __always_inline void read_addresses(struct endpoints_record *r, struct sock *sk)
{
	r->side = side_of(sk);
	r->local_port = BPF_CORE_READ(sk, __sk_common.skc_num);
	r->remote_port = __builtin_bswap16(BPF_CORE_READ(sk, __sk_common.skc_dport));
	if (r->h.detail == AF_INET) {
		bpf_core_read(r->ip.local, 4, &sk->__sk_common.skc_rcv_saddr);
		bpf_core_read(r->ip.remote, 4, &sk->__sk_common.skc_daddr);
	} else if (bpf_core_field_exists(sk->__sk_common.skc_v6_daddr)) {
		bpf_core_read(r->ip.local, 16, &sk->__sk_common.skc_v6_rcv_saddr);
		bpf_core_read(r->ip.remote, 16, &sk->__sk_common.skc_v6_daddr);
	}
}

static const struct socket_state unused_socket;

static __always_inline struct socket_state *track_socket(u64 sock_address, u64 object)
{
	bpf_map_update_elem(&sockets, &sock_address, &unused_socket, BPF_ANY);

	struct socket_state *state = bpf_map_lookup_elem(&sockets, &sock_address);

	if (state)
		state->object = object;
	return state;
}

// Returns a socket's state, or NULL. The kernel reuses sockets' memory, so the inode must match.
static __always_inline struct socket_state *known_socket(u64 sock_address, u64 object)
{
	struct socket_state *state = bpf_map_lookup_elem(&sockets, &sock_address);

	if (state && state->object != object)
		state = NULL;
	barrier_var(state); // so that callers test the pointer, which the verifier can follow
	return state;
}

// Announces a socket's endpoints if that is due. object, the socket's number, is its inode's.
__noinline u64 name_socket(u64 sock_address, u64 object, u64 now)
{
	struct socket_state *known = known_socket(sock_address, object);

	if (known && elapsed(known->announced, now) < ANNOUNCE_EVERY)
		return object;

	struct sock *sk = (void *)sock_address;
	u16 family = BPF_CORE_READ(sk, __sk_common.skc_family);

	if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
		return object;

	struct endpoints_record *r = reserve(sizeof(*r));

	if (!r)
		return object;
	__builtin_memset(r, 0, sizeof(*r));
	r->h.size = sizeof(*r);
	r->h.type = RECORD_ENDPOINTS;
	r->h.detail = family;
	r->h.cpu = bpf_get_smp_processor_id();
	r->h.flags = BPF_CORE_READ(sk, sk_type);
	r->h.time = now;
	r->object = object;
	if (family == AF_UNIX) {
		read_unix_path(r, (void *)sk);
	} else {
		read_addresses(r, sk);
		r->h.size = __builtin_offsetof(struct endpoints_record, ip) + sizeof(r->ip);
	}
	bpf_ringbuf_submit(r, BPF_RB_NO_WAKEUP);
	if (!known)
		known = track_socket(sock_address, object);
	if (known) {
		// A Unix socket that is still connecting has no name yet, so announce it again.
		known->announced = family == AF_UNIX &&
						   (BPF_CORE_READ(sk, __sk_common.skc_state) &
						    0xff) == TCP_CLOSE &&
						   BPF_CORE_READ(sk, sk_type) == SOCK_STREAM
					   ? 0
					   : now;
		known->ports = ports_of(sk);
	}
	return object;
}
