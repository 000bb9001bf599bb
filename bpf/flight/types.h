// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The flight recorder's records, as internal/replay/flight reads them, and the kernel's
// fields that only it needs.
#pragma once

#include "../core_fixes.h"
#include "../numbers.h"

#define BPF_MAP_TYPE_PERF_EVENT_ARRAY 4
#define BPF_F_CURRENT_CPU 0xffffffffULL
#define BPF_RB_RING_SIZE 1
#define TCP_ESTABLISHED 1
#define TCP_FIN_WAIT1 4
#define TCP_LAST_ACK 9
#define EINTR 4
#define ERESTARTSYS 512

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct sock___flight {
	int sk_err;
};
struct signal_struct {
	atomic_t live;
};
struct task_struct___flight {
	struct signal_struct *signal;
};
struct tcp_sock___flight {
	u32 copied_seq;
};
struct inet_sock {
	__be16 inet_sport;
};
struct sk_buff {
	unsigned int len;
	unsigned char *head, *data;
	u16 transport_header;
};
#pragma clang attribute pop

enum kind { STARTED = 1, DESCRIBED, SENT, RECEIVED, CONNECTED, CLOSED, SEGMENT };

enum record_flags {
	IS_DIALED = 1,
	IS_FIRST = 2, // the stream has never been described before
	IS_TCP = 4,
	IS_DATAGRAM = 8,
	IS_OMITTED = 16,   // left out because of its port
	IS_OPAQUE = 32,	   // the bytes are not in the program's memory, as with sendfile
	IS_CONNECTED = 64, // the stream's connect was seen
};

struct record {
	u64 time, stream;
	u32 service, pid;
	// A TCP stream's sequence numbers after the call, in each direction. For a SEGMENT, `read`
	// is the sequence number of its first payload byte, and `written` is that byte's offset in
	// the packet.
	u32 written, read;
	s32 result; // bytes that follow, or a negative errno
	u8 kind, flags;
	u16 family;
};

struct description {
	struct record record;
	u16 local_port, peer_port;
	u32 path_length;
	u8 local[16], peer[16];
	char path[112];
};
