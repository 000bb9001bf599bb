// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a task's descriptors refer to.
#pragma once

#include "names.h"

static __always_inline struct file *file_of(struct task_struct *task, u64 fd)
{
	struct fdtable *table = FIELD(task, files, fdt);
	struct file *file = NULL;

	if ((u32)fd < FIELD(table, max_fds))
		read_kernel(&file, sizeof(file), FIELD(table, fd) + (u32)fd);
	return file;
}

static __always_inline u8 kind_of(struct file *file)
{
	switch (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) {
	case S_IFSOCK:
		return OBJECT_SOCKET;
	case S_IFIFO:
		return OBJECT_PIPE;
	case S_IFREG:
		// Some kernels give eventfds and other anonymous inodes this mode too, but no
		// parent directory.
		if (BPF_CORE_READ(file, f_path.dentry, d_parent) ==
		    BPF_CORE_READ(file, f_path.dentry))
			return OBJECT_OTHER;
		return OBJECT_FILE;
	case S_IFDIR:
	case S_IFBLK:
		return OBJECT_FILE;
	}
	return file ? OBJECT_OTHER : OBJECT_UNKNOWN;
}

static __always_inline struct sock *sock_of(struct file *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);

	return BPF_CORE_READ(socket, sk);
}

// What ended an epoll wait: the head of the ready list.
static __always_inline struct file *first_ready(struct task_struct *task, u64 fd)
{
	struct eventpoll *epoll = BPF_CORE_READ(file_of(task, fd), private_data);
	void *head = (void *)epoll + bpf_core_field_offset(struct eventpoll, rdllist);
	void *first = BPF_CORE_READ(epoll, rdllist.next);

	if (!first || first == head)
		return NULL;
	return epitem_file(first - bpf_core_field_offset(struct epitem, rdllink));
}

// The file that the current task is reading, writing or accepting on, or NULL.
static __always_inline struct file *file_in_use(void)
{
	struct task_struct *task = current_task();
	struct pt_regs *regs = user_regs(task);

	if (FIELD(task, flags) & PF_KTHREAD ||
	    !(shape_of(syscall_of(task, regs)) & (BYTES_MASK | TAKES_IN)))
		return NULL;
	return file_of(task, SYSCALL_ARG0(regs));
}

// Whether the current task is in a call on the other end of a socket. Packets are delivered in a
// soft interrupt, on top of whichever task is current, so only then did that task send them.
__noinline int is_at_other_end(u64 sock_address)
{
	struct sock *sk = (void *)sock_address;
	struct file *file = file_in_use();

	if (kind_of(file) != OBJECT_SOCKET)
		return false;

	struct sock *other = sock_of(file);

	if (BPF_CORE_READ(sk, __sk_common.skc_family) == AF_UNIX)
		return other != sk && BPF_CORE_READ(other, __sk_common.skc_family) == AF_UNIX;

	u32 ports = ports_of(other);

	return (ports << 16 | ports >> 16) == ports_of(sk);
}
