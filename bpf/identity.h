// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Who a task is, in the numbering of the collector's PID namespace.
#pragma once

#include "allowance.h"
#include "names.h"
#include "numbers.h"

// What user space has found in each program's file.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct binary);
	__type(value, struct runtime_layout);
} binaries SEC(".maps");

// What user space has found that each process publishes.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct process_key);
	__type(value, struct context);
} contexts SEC(".maps");

// The processes whose spans have been joined.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, struct process_key);
	__type(value, u8);
} traced SEC(".maps");

static __always_inline struct process_key process_of(struct thread *t, struct task_struct *task)
{
	return (struct process_key){t->run.h.pid, FIELD(task, group_leader, start_time)};
}

// Asks user space to add the thread's program to `binaries`, or its process to `contexts`.
static __always_inline void ask_user_space(struct thread *t, struct task_struct *task, u32 about)
{
	// Built in place: the deepest chain of calls passes here, and its stack is nearly full.
	struct question *question = bpf_ringbuf_reserve(&questions, sizeof(*question), 0);

	if (!question)
		return;
	question->binary = t->binary;
	question->process = process_of(t, task);
	question->about = about;
	bpf_ringbuf_submit(question, BPF_RB_FORCE_WAKEUP);
}

static __noinline void load_context(struct thread *t, struct task_struct *task)
{
	struct process_key key = process_of(t, task);
	struct context *context = bpf_map_lookup_elem(&contexts, &key);

	if (!t->traced && bpf_map_lookup_elem(&traced, &key)) {
		t->traced = true;
		t->allowed = 0; // its allowance is renewed, as a traced thread's
		bpf_map_delete_elem(&graces, &t->family);
	}
	if (!context)
		return;
	if (context->instance != t->context.instance)
		t->announced = 0;
	t->context = *context;
}

static __always_inline u32 tid_of(struct task_struct *task)
{
	return collector_number((u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline struct upid *own_upid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	return upid_at(pid, BPF_CORE_READ(pid, level));
}

static __always_inline void identify(struct party *party, struct task_struct *task)
{
	party->pid = pid_of(task);
	party->tid = tid_of(task);
	BPF_CORE_READ_INTO(&party->comm, task, comm);
}

// Like identify, for the current task. A target's ids are cached, which saves a dozen reads.
static __always_inline void identify_current(struct party *party)
{
	struct task_struct *task = current_task();
	struct thread *t = thread_of(task);

	if (!t || !t->phase) {
		identify(party, task);
		return;
	}
	party->pid = t->run.h.pid;
	party->tid = t->run.h.tid;
	BPF_CORE_READ_INTO(&party->comm, task, comm);
}

// Copies the layout of the thread's program. Returns false if user space has not read it yet.
static __always_inline bool load_runtime_layout(struct thread *t)
{
	struct runtime_layout *layout = bpf_map_lookup_elem(&binaries, &t->binary);

	if (!layout)
		return false;
	t->layout = *layout;
	t->language = layout->go.is_go ? LANGUAGE_GO : LANGUAGE_OTHER;
	if (layout->go.is_go)
		t->announced = 0;
	return true;
}

// Reads the parts of a thread's identity that exec can change.
static __always_inline void learn_identity(struct thread *t, struct task_struct *task)
{
	struct inode *inode = task->mm->exe_file->f_inode;
	struct upid *own = own_upid(task);

	t->run.h.pid = t->wait.h.pid = pid_of(task);
	t->run.h.tid = t->wait.h.tid = tid_of(task);
	t->own_tid = BPF_CORE_READ(own, nr);
	t->binary = (struct binary){
		.inode = inode->i_ino,
		.size = inode->i_size,
		.device = inode->i_sb->s_dev,
		.generation = inode->i_generation,
	};
	t->family = process_of(t, task);
	t->language = LANGUAGE_PENDING;
	t->layout.v8.gc_entries[0].size = t->layout.postgres.wait_event = 0;
	t->m = t->p = t->g = t->goid = t->is_sysmon = t->deferred.g = 0;
	t->context = (struct context){};
	t->is_carrier = t->carrier.java_thread = t->carrier.mounted = t->carrier.looked = 0;
	t->asking.next = t->asking.count = 0;
	t->layout.is_python = t->interpreter.collecting = 0;
}

// Returns the inode of the task's network namespace, or 0 if that is the host's.
static __always_inline u32 private_network(struct task_struct *task)
{
	struct upid *outermost = upid_at(BPF_CORE_READ(task, thread_pid), 0);
	struct net *net = BPF_CORE_READ(task, nsproxy, net_ns);

	if (net == BPF_CORE_READ(outermost, ns, child_reaper, nsproxy, net_ns))
		return 0;
	return BPF_CORE_READ(net, ns.inum);
}

// Emits the thread's task record.
static __noinline void announce(struct thread *t, struct task_struct *task, u64 now, u16 flags)
{
	if (t->language == LANGUAGE_PENDING && !load_runtime_layout(t))
		ask_user_space(t, task, ABOUT_BINARY);
	if (no_timeline) {
		t->announced = now;
		t->credentials = (u64)FIELD(task, real_cred);
		return;
	}

	u64 cgroup = name_cgroup((u64)BPF_CORE_READ(task, cgroups, dfl_cgrp, kn), now);
	u64 cpu_cgroup = 0;

	if (bpf_core_field_exists(task->sched_task_group))
		cpu_cgroup = name_cgroup((u64)BPF_CORE_READ(task, sched_task_group, css.cgroup, kn),
					 now);

	struct task_record *r = reserve(sizeof(*r));

	if (!r)
		return;

	struct upid *own = own_upid(BPF_CORE_READ(task, group_leader));
	struct uts_namespace *uts = BPF_CORE_READ(task, nsproxy, uts_ns);

	r->h = header_of(t, RECORD_TASK, now);
	r->h.size = sizeof(*r);
	r->h.flags = flags | (t->language == LANGUAGE_GO ? TASK_GO : 0) |
		     (t->unscanned_until > now ? TASK_UNSCANNED : 0);
	r->started = FIELD(task, group_leader, start_time);
	r->cgroup = cgroup;
	r->cpu_cgroup = cpu_cgroup;
	r->parent = pid_of(BPF_CORE_READ(task, real_parent));
	r->own_pid = BPF_CORE_READ(own, nr);
	r->instance = t->context.instance;
	r->own_tid = t->own_tid;
	r->pid_ns = BPF_CORE_READ(own, ns, ns.inum);
	BPF_CORE_READ_INTO(&r->comm, task, comm);
	if (r->pid_ns != collector_pid_ns)
		r->h.flags |= TASK_NESTED;
	r->uid = BPF_CORE_READ(task, real_cred, uid.val);
	r->euid = BPF_CORE_READ(task, real_cred, euid.val);
	r->net_ns = private_network(task);
	bpf_core_read(r->host, sizeof(r->host), &uts->name.nodename);
	bpf_ringbuf_submit(r, BPF_RB_NO_WAKEUP);
	t->announced = now;
	t->credentials = (u64)FIELD(task, real_cred);
}
