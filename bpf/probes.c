// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One object holds every group, so that they share their maps. internal/probe
// loads and attaches each group on its own.
#include "block.bpf.c"
#include "lock.bpf.c"
#include "memory.bpf.c"
#include "sched.bpf.c"
#include "socket.bpf.c"
#include "syscall.bpf.c"
#include "targets.bpf.c"
#include "tcp.bpf.c"

// Keeps the type in the object's BTF, from which its Go twin is generated.
const struct question *question_type __attribute__((unused));

char LICENSE[] SEC("license") = "Dual BSD/GPL";
