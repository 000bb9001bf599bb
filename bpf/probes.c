// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One object holds every group, so that they share their maps. internal/kernel/probe
// loads and attaches each group on its own.
#include "block.bpf.c"
#include "filelock.bpf.c"
#include "lock.bpf.c"
#include "memory.bpf.c"
#include "metrics/census.bpf.c"
#include "sched.bpf.c"
#include "selftest.bpf.c"
#include "socket.bpf.c"
#include "syscall.bpf.c"
#include "targets.bpf.c"
#include "tcp.bpf.c"

// Keep these types in the object's BTF, from which bpf2go generates their Go types.
const struct question *question_type __attribute__((unused));
const volatile struct census_entry census_entry_type;

// The types of records.h, and the shapes of syscalls, from which internal/kernel/generate writes
// Go's constants. The function is never loaded: it only keeps them in the object's BTF.
struct record_types {
	enum record_type record_type;
	struct header header;
	struct party party;
	struct call call;
	enum run_flags run_flags;
	struct run_record run;
	enum wait_flags wait_flags;
	enum object_kind object_kind;
	struct wait_record wait;
	enum task_flags task_flags;
	struct task_record task;
	enum name_flags name_flags;
	struct name_record name;
	enum side side;
	struct endpoints_record endpoints;
	enum transfer_flags transfer_flags;
	struct transfer_record transfer;
	enum block_flags block_flags;
	struct block_record block;
	enum sighting sighting;
	enum sighting_flags sighting_flags;
	enum park park;
	enum awaits awaits;
	struct goroutine_record goroutine;
	struct context_record context;
	enum stall stall_kind;
	struct stall_record stall;
	enum connection_event connection_event;
	struct connection_record connection;
	enum shape shape;
};

static __attribute__((used)) void keep_record_types(struct record_types *types)
{
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
