// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One object holds every group, so that they share their maps. internal/kernel/probe
// loads and attaches each group on its own.
#include "block.bpf.c"
#include "lock.bpf.c"
#include "memory.bpf.c"
#include "metrics/census.bpf.c"
#include "sched.bpf.c"
#include "selftest.bpf.c"
#include "socket.bpf.c"
#include "syscall.bpf.c"
#include "targets.bpf.c"
#include "tcp.bpf.c"

// Keep the types in the object's BTF, from which their Go twins are generated.
const struct question *question_type __attribute__((unused));
const volatile struct headcount headcount_type;

char LICENSE[] SEC("license") = "Dual BSD/GPL";
