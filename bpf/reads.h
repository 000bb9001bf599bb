// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Reads of kernel memory through a pointer that the verifier does not know. The helper for those is
// a chain of four calls, and a CPU with speculation mitigations mispredicts every return. From 6.2
// on, a program can instead cast any address and load from it, and a bad address still gives 0.
#pragma once

#include "basics.h"

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#if defined(FALLBACK)

#define read_kernel bpf_probe_read_kernel

#else

enum special_kfunc_type { KF_bpf_rdonly_cast };

// Any of the kernel's structs that begins with two 64-bit integers. What is loaded from it is a
// plain number to the verifier, as the helper's result is.
struct rlimit64 {
	u64 rlim_cur, rlim_max;
};

// The verifier turns this call into a move.
extern void *bpf_rdonly_cast(const void *address, u32 type) __ksym __weak;

#define LOAD(type, to, from)                                                                       \
	__builtin_memcpy(to, &(type){*(const volatile type *)(from)}, sizeof(type))

static __always_inline void read_kernel(void *to, u32 size, const void *from)
{
	if ((size != 1 && size != 2 && size != 4 && size != 8 && size != 16) ||
	    !bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_rdonly_cast)) {
		bpf_probe_read_kernel(to, size, from);
		return;
	}

	const void *word = bpf_rdonly_cast(from, bpf_core_type_id_kernel(struct rlimit64));

	if (size == 16)
		LOAD(u64, to + 8, word + 8);
	if (size >= 8)
		LOAD(u64, to, word);
	else if (size == 4)
		LOAD(u32, to, word);
	else if (size == 2)
		LOAD(u16, to, word);
	else
		LOAD(u8, to, word);
}

#endif

// BPF_CORE_READ and its kin are made of this macro.
#undef bpf_core_read
#define bpf_core_read(to, size, from)                                                              \
	read_kernel(to, size, (const void *)__builtin_preserve_access_index(from))
