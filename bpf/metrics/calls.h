// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The metrics of the syscall group.
#pragma once

#include "../files.h"
#include "waits.h"

#define MAP_SHARED 0x01
#define MAP_ANONYMOUS 0x20
#define FIRST_RESTART 512 // errors from here on (ERESTARTSYS) make the kernel restart the call
#define LARGE_ALLOCATION_BYTES 32768

const volatile s16 mmap_number;

enum shared_type { SHARED_ANONYMOUS, SHARED_MEMFD, SHARED_FILE };

static __always_inline bool is_memfd(struct file *file)
{
	u64 name = 0;

	bpf_probe_read_kernel_str(&name, sizeof("memfd:"),
				  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	return name == 0x3a64666d656d; // "memfd:", little-endian
}

static __always_inline void count_mapping(struct thread *t, struct task_struct *task,
					  struct pt_regs *regs)
{
	u32 type = SHARED_ANONYMOUS;

	if (!(SYSCALL_ARG3(regs) & MAP_SHARED))
		return;
	if (!(SYSCALL_ARG3(regs) & MAP_ANONYMOUS))
		type = is_memfd(file_of(task, SYSCALL_ARG4(regs))) ? SHARED_MEMFD : SHARED_FILE;
	count(t->tally.owner, SHARED_MAP, type, SYSCALL_ARG1(regs), NULL);
}

static __noinline void count_call(struct thread *t, struct task_struct *task, struct pt_regs *regs,
				  long result, u64 now)
{
	u64 entered = t->tally.entered, ns = elapsed(entered, now);
	s16 nr = t->tally.nr;

	t->tally.entered = 0;
	if (!attached[SYSCALLS] || entered < attached[SYSCALLS])
		return;
	count(t->tally.owner, CALL, (u16)nr, ns, NULL);
	// The return from a signal handler has the result of whatever was interrupted.
	if (SYSCALL_NR(regs) < 0)
		return;
	if (result < 0 && result > -FIRST_RESTART)
		count(t->tally.owner, CALL_ERROR, (u16)nr | -result << 16, 1, NULL);
	else if (nr == mmap_number)
		count_mapping(t, task, regs);
	if (ns < slow_file || !(shape_of(nr) & TAKES_IN))
		return;

	struct file *file = file_of(task, SYSCALL_ARG0(regs));

	if (kind_of(file) == OBJECT_FILE)
		count(t->tally.owner, SLOW_READ, label_file((u64)file), ns, NULL);
}

// kmalloc fires about as often as syscalls do, so this is shed with them. In Linux 6.0 alone, the
// fourth argument is the size that was asked for.
SEC("tp_btf/kmalloc")
int PROBE(SYSCALLS, on_allocation, u64 site, u64 pointer, u64 asked, u64 bytes)
{
	struct thread *t = bytes > LARGE_ALLOCATION_BYTES ? thread_of(current_task()) : NULL;
	u64 memory = 0;

	// Older verifiers let no program read an argument that is a const void *.
	if (!t || !t->phase || bpf_probe_read_kernel(&memory, sizeof(memory), ctx + 1) || !memory)
		return 0;

	// An allocation that goes to the page allocator may be traced there, and again by its
	// caller. Count it once.
	u64 now = bpf_ktime_get_ns();
	bool again = t->tally.allocation == memory && t->tally.allocation_site != site &&
		     elapsed(t->tally.allocated, now) < MAX_PROGRAM_RUN;

	t->tally.allocation = again ? 0 : memory;
	t->tally.allocation_site = site;
	t->tally.allocated = now;
	if (!again)
		count(t->tally.owner, LARGE_ALLOCATION, 0, bytes, NULL);
	return 0;
}
