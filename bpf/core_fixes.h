// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Everything that differs between kernels or architectures.
#pragma once

#include "tasks.h"

#define NO_SYSCALL -1
#define COMPAT_SYSCALL -2 // a 32-bit call, which has a numbering of its own

#if defined(__TARGET_ARCH_x86)
#define NR_NANOSLEEP 35
#define NR_CLOCK_NANOSLEEP 230
#define NR_RECVFROM 45
#define TS_COMPAT 0x2
#define IS_COMPAT(task) (FIELD(task, thread_info.status) & TS_COMPAT)
#define SYSCALL_NR(regs) ((long)FIELD(regs, orig_ax))
#define SYSCALL_ARG0(regs) FIELD(regs, di)
#define SYSCALL_ARG1(regs) FIELD(regs, si)
#define SYSCALL_ARG2(regs) FIELD(regs, dx)
#define SYSCALL_ARG3(regs) FIELD(regs, r10)
#define SYSCALL_ARG4(regs) FIELD(regs, r8)
#define THREAD_POINTER(task) FIELD(task, thread.fsbase)
#define BLOCK_VECTOR 8 // the offset from the thread pointer to the vector of TLS blocks (DTV)
#define GO_G_REGISTER(regs) FIELD(regs, r14)
#define FRAME_POINTER(regs) FIELD(regs, bp)
#else
#define NR_NANOSLEEP 101
#define NR_CLOCK_NANOSLEEP 115
#define NR_RECVFROM 207
#define TIF_32BIT (1 << 22)
#define IS_COMPAT(task) (FIELD(task, thread_info.flags) & TIF_32BIT)
#define SYSCALL_NR(regs) ((long)FIELD(regs, syscallno))
#define SYSCALL_ARG0(r) FIELD(r, orig_x0)
#define SYSCALL_ARG1(r) FIELD(r, regs[1])
#define SYSCALL_ARG2(r) FIELD(r, regs[2])
#define SYSCALL_ARG3(r) FIELD(r, regs[3])
#define SYSCALL_ARG4(r) FIELD(r, regs[4])
#define THREAD_POINTER(task) FIELD(task, thread.uw.tp_value)
#define BLOCK_VECTOR 0
#define GO_G_REGISTER(r) FIELD(r, regs[28])
#define FRAME_POINTER(r) FIELD(r, regs[29])
#endif

// The syscall by which the task entered the kernel. A fault or an interrupt
// leaves -1 in the saved registers.
static __always_inline long syscall_of(struct task_struct *task, struct pt_regs *regs)
{
	long nr = SYSCALL_NR(regs);

	if (nr < 0)
		return NO_SYSCALL;
	return IS_COMPAT(task) ? COMPAT_SYSCALL : nr;
}

static __always_inline bool is_on_cpu(struct task_struct *task)
{
	// on_cpu is an int on most kernels, and a byte on the newest.
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

// Since 6.18 a CPU quota parks each task as it returns to user mode. Before, it
// took the group's whole run queue off the CPU.
static __always_inline bool throttles_tasks(struct task_struct *task)
{
	return bpf_core_field_exists(task->throttled);
}

static __always_inline bool is_throttled(struct task_struct *task)
{
	if (throttles_tasks(task))
		return task->throttled;
	if (bpf_core_field_exists(task->se.cfs_rq->throttle_count))
		return task->se.cfs_rq->throttle_count > 0;
	return false;
}

static __always_inline bool knows_arrivals(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info.last_arrival);
}

// When the task last got a CPU, by the scheduler's own clock.
static __always_inline u64 last_arrival(struct task_struct *task)
{
	return knows_arrivals(task) ? FIELD(task, sched_info.last_arrival) : 0;
}

// The scheduler's own clock, which is fresh during a switch.
static __always_inline u64 scheduler_clock(struct task_struct *task)
{
	return bpf_core_field_exists(task->se.cfs_rq) ? task->se.cfs_rq->rq->clock : 0;
}

// The total time that the hypervisor has stolen from the task's CPU. The first counter advances
// with the scheduler's clock, the second only at ticks.
static __always_inline u64 stolen_total(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq))
		return 0;
	if (bpf_core_field_exists(struct rq, prev_steal_time_rq))
		return FIELD(task, se.cfs_rq, rq, prev_steal_time_rq);
	if (bpf_core_field_exists(struct rq, prev_steal_time))
		return FIELD(task, se.cfs_rq, rq, prev_steal_time);
	return 0;
}

// A lower bound on how long ago the task last ran.
static __always_inline u64 time_since_it_ran(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq))
		return 0;

	u64 ran = task->se.exec_start, now = task->se.cfs_rq->rq->clock_task;

	return ran && now > ran ? now - ran : 0;
}

// The kernel keeps in_memstall only while pressure stall information (PSI) is on.
static __always_inline bool is_short_of_memory(struct task_struct *task)
{
	return bpf_core_field_exists(task->in_memstall) &&
	       BPF_CORE_READ_BITFIELD(task, in_memstall);
}

static __always_inline struct kernfs_node *memory_cgroup(struct task_struct *task)
{
	struct cgroup_subsys_state *css = NULL;

	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		return NULL;
	read_kernel(&css, sizeof(css),
		    (void *)BPF_CORE_READ(task, cgroups) +
			    bpf_core_field_offset(struct css_set, subsys) +
			    8 * bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
	return BPF_CORE_READ(css, cgroup, kn);
}

// The total time for which a cgroup's run queue has been throttled. It is 0 before 6.6.
static __always_inline u64 throttled_total(struct cfs_rq *queue)
{
	if (!bpf_core_field_exists(queue->throttled_clock_self_time))
		return 0;

	u64 since = BPF_CORE_READ(queue, throttled_clock_self);
	u64 now = BPF_CORE_READ(queue, rq, clock);

	return BPF_CORE_READ(queue, throttled_clock_self_time) +
	       (since && now > since ? now - since : 0);
}

static __always_inline struct kernfs_node *kernfs_parent(struct kernfs_node *node)
{
	if (bpf_core_field_exists(node->__parent))
		return BPF_CORE_READ(node, __parent);
	return BPF_CORE_READ((struct kernfs_node___old *)node, parent);
}

static __always_inline struct file *epitem_file(struct epitem *item)
{
	if (bpf_core_type_exists(struct epoll_key))
		return BPF_CORE_READ(item, ffd.file);
	return BPF_CORE_READ((struct epitem___old *)item, ffd.file);
}

static __always_inline struct gendisk *request_disk(struct request *rq)
{
	struct request___old *old = (void *)rq;

	if (bpf_core_field_exists(old->rq_disk))
		return BPF_CORE_READ(old, rq_disk);
	return BPF_CORE_READ(rq, q, disk);
}

// Since 6.9, most fields of a file_lock lie in its file_lock_core.
#define LOCK_FIELD(lock, name)                                                                     \
	(bpf_core_type_exists(struct file_lock_core)                                               \
		 ? BPF_CORE_READ(lock, c.flc_##name)                                               \
		 : BPF_CORE_READ((struct file_lock___old *)(lock), fl_##name))

// The lock that has a link in its file's list of locks.
static __always_inline struct file_lock *lock_of_link(void *link)
{
	if (bpf_core_type_exists(struct file_lock_core))
		return link - bpf_core_field_offset(struct file_lock, c.flc_list);
	return link - bpf_core_field_offset(struct file_lock___old, fl_list);
}

// Before there were folios, the page cache's tracepoints passed a page.
#define OF_FOLIO(it, field)                                                                        \
	(bpf_core_type_exists(struct folio) ? (it)->field : ((struct page *)(it))->field)

// What the task's time namespace adds to CLOCK_MONOTONIC.
static __always_inline s64 monotonic_offset(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->nsproxy->time_ns->offsets))
		return 0;
	return FIELD(task, nsproxy, time_ns, offsets.monotonic.tv_sec) * 1000000000LL +
	       FIELD(task, nsproxy, time_ns, offsets.monotonic.tv_nsec);
}
