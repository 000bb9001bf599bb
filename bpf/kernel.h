// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The kernel types that the probes read, cut down to the fields in use. CO-RE
// relocates each access by name, so order and padding here mean nothing. A type
// with a ___suffix is another kernel's spelling; see core_fixes.h.
#pragma once

#include "basics.h"
#include "pid.h"

enum cgroup_subsys_id { memory_cgrp_id };

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_DEAD 0x80
#define TASK_FREEZABLE 0x2000
#define TASK_FROZEN 0x8000
#define PF_EXITING 0x00000004
#define PF_FROZEN 0x00010000 // before 6.1; later kernels never set this bit on a user task
#define PF_KTHREAD 0x00200000

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFDIR 0040000
#define S_IFIFO 0010000
#define REQ_OP_WRITE 1
#define O_DSYNC 010000

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define MSG_PEEK 2
#define EAGAIN 11
#define TCP_ESTABLISHED 1
#define TCP_SYN_SENT 2
#define TCP_SYN_RECV 3
#define SOCK_STREAM 1
#define TCP_CLOSE 7
#define TCP_LISTEN 10
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define TCP_NAGLE_OFF_OR_CORK 3
#define LCB_F_SPIN 1
#define POLLIN 1
#define POLLOUT 4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(__TARGET_ARCH_x86)
struct pt_regs {
	unsigned long r14, bp, r10, r8, di, si, dx, orig_ax;
};
struct thread_info {
	u32 status;
};
struct thread_struct {
	unsigned long fsbase;
};
#else
struct pt_regs {
	u64 regs[31];
	u64 orig_x0;
	s32 syscallno;
};
struct thread_info {
	unsigned long flags;
};
struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};
#endif

struct list_head {
	struct list_head *next;
};

struct net {
	struct ns_common ns;
};
typedef struct {
	u32 val;
} kuid_t;
struct cred {
	kuid_t uid, euid;
};
struct new_utsname {
	char nodename[65];
};
struct uts_namespace {
	struct new_utsname name;
};
struct timespec64 {
	s64 tv_sec;
	long tv_nsec;
};
struct timens_offsets {
	struct timespec64 monotonic;
};
struct time_namespace {
	struct timens_offsets offsets;
};
struct nsproxy {
	struct uts_namespace *uts_ns;
	struct net *net_ns;
	struct time_namespace *time_ns;
};

struct kernfs_node {
	struct kernfs_node *__parent;
	const char *name;
	u64 id;
};
struct kernfs_node___old {
	struct kernfs_node *parent;
};
struct cgroup {
	struct kernfs_node *kn;
};
struct cgroup_subsys_state {
	struct cgroup *cgroup;
};
struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};
struct cfs_bandwidth {
	u64 quota;
};
struct task_group {
	struct cgroup_subsys_state css;
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};
struct rq {
	u64 clock, clock_task, prev_steal_time, prev_steal_time_rq;
};
struct cfs_rq {
	struct rq *rq;
	int throttle_count;
	u64 throttled_clock_self, throttled_clock_self_time;
};
struct sched_entity {
	u64 exec_start, sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	u64 last_arrival;
};

struct block_device {
	struct gendisk *bd_disk;
};
struct super_block {
	u32 s_dev;
	struct block_device *s_bdev;
};
typedef struct {
	int counter;
} atomic_t;
struct inode {
	atomic_t i_writecount;
	unsigned short i_mode;
	unsigned long i_ino;
	s64 i_size;
	u32 i_generation;
	struct super_block *i_sb;
	struct file_lock_context *i_flctx;
};
struct qstr {
	u64 hash_len;
	const unsigned char *name;
};
struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
};
struct vfsmount {
	struct dentry *mnt_root;
};
struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};
struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};
struct address_space {
	struct inode *host;
};
struct page {
	struct address_space *mapping;
	unsigned long index;
};
struct folio {
	struct address_space *mapping;
	unsigned long index;
};
struct file {
	struct path f_path;
	struct inode *f_inode;
	unsigned int f_flags;
	void *private_data;
};
struct file_lock_context {
	struct list_head flc_flock, flc_posix;
};
struct file_lock_core {
	struct list_head flc_list;
	void *flc_owner;
	unsigned char flc_type;
	struct file *flc_file;
};
struct file_lock {
	struct file_lock_core c;
	s64 fl_start, fl_end;
};
struct file_lock___old {
	struct list_head fl_list;
	void *fl_owner;
	unsigned char fl_type;
	struct file *fl_file;
};
struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};
struct files_struct {
	struct fdtable *fdt;
};
struct mm_struct {
	struct file *exe_file;
	unsigned long start_code;
};

struct epoll_key {
	struct file *file;
};
struct epitem {
	struct list_head rdllink;
	struct epoll_key ffd;
};
struct epoll_filefd {
	struct file *file;
};
struct epitem___old {
	struct epoll_filefd ffd;
};
struct eventpoll {
	struct list_head rdllist;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	void *stack;
	struct bpf_local_storage *bpf_storage;
	unsigned int flags;
	int on_cpu;
	struct sched_entity se;
	struct task_group *sched_task_group;
	bool throttled;
	struct sched_info sched_info;
	struct mm_struct *mm;
	unsigned in_iowait : 1;
	unsigned in_memstall : 1;
	unsigned frozen : 1;
	int pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	u64 utime, stime, start_time;
	u64 self_exec_id;
	unsigned long min_flt, maj_flt;
	char comm[16];
	struct files_struct *files;
	const struct cred *real_cred;
	struct nsproxy *nsproxy;
	struct css_set *cgroups;
	struct thread_struct thread;
};
struct task_struct___old {
	long state;
};
struct bpf_iter_meta {
	struct seq_file *seq;
};
struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};
struct bpf_iter__task_file {
	struct task_struct *task;
	struct file *file;
};

struct in6_addr {
	u8 bytes[16];
};
typedef struct {
	struct net *net;
} possible_net_t;
struct sock_common {
	possible_net_t skc_net;
	__be32 skc_daddr, skc_rcv_saddr;
	__be16 skc_dport;
	u16 skc_num;
	unsigned short skc_family;
	volatile unsigned char skc_state;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};
struct socket {
	struct file *file;
	struct sock *sk;
};
struct sock {
	struct sock_common __sk_common;
	struct socket *sk_socket;
	u16 sk_type, sk_protocol;
	u32 sk_ack_backlog, sk_max_ack_backlog;
};
struct request_sock {
	struct sock *sk;
};
struct request_sock_queue {
	struct request_sock *rskq_accept_tail;
};
struct inet_connection_sock {
	struct request_sock_queue icsk_accept_queue;
	struct {
		u32 lrcvtime;
	} icsk_ack;
};
struct tcp_sock {
	struct inet_connection_sock inet_conn;
	u32 write_seq, snd_nxt, snd_una, snd_wnd, packets_out, mss_cache, lsndtime;
	u32 srtt_us, snd_cwnd, total_retrans;
	u64 tcp_wstamp_ns, tcp_mstamp, bytes_acked;
	u64 first_tx_mstamp;
	struct list_head tsorted_sent_queue;
	u8 nonagle : 4;
	struct {
		u64 time;
	} rcvq_space;
};
struct sockaddr_un {
	char sun_path[108];
};
struct unix_address {
	int len;
	struct sockaddr_un name[1];
};
struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct gendisk {
	char disk_name[32];
};
struct request_queue {
	struct gendisk *disk;
};
struct bio_vec {
	struct page *bv_page;
};
struct bio {
	struct bio_vec *bi_io_vec;
};
struct request {
	struct bio *bio;
	struct request_queue *q;
	u32 cmd_flags;
	unsigned int __data_len;
};
struct request___old {
	struct gendisk *rq_disk;
};

#pragma clang attribute pop

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>
