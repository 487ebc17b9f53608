/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What TRACEPOINT()'s args has, as far as the scripts that the build compiles read it. A run fills each field by its
 * name from the running kernel's format, so order means nothing. An integer must be at least as wide as any kernel's.
 */
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pl_tp__sched__sched_switch {
	int prev_pid;
	int next_pid;
	long long prev_state;
};

struct pl_tp__sched__sched_wakeup {
	int pid;
};

struct pl_tp__sched__sched_wakeup_new {
	int pid;
};

struct pl_tp__sock__inet_sock_set_state {
	void *skaddr;
	int oldstate;
	int newstate;
	unsigned short sport;
	unsigned short dport;
	unsigned short family;
	unsigned short protocol;
	unsigned char daddr[4];
	unsigned char daddr_v6[16];
};

struct pl_tp__tcp__tcp_retransmit_skb {
	int state;
	unsigned short sport;
	unsigned short dport;
	unsigned char daddr_v6[16];
};

struct pl_tp__tcp__tcp_retransmit_synack {
	unsigned short sport;
	unsigned short dport;
	unsigned char daddr_v6[16];
};

struct pl_tp__writeback__writeback_start {
	long nr_pages;
};

struct pl_tp__writeback__writeback_written {
	char name[32];
	long nr_pages;
	int reason;
};

struct pl_tp__oom__mark_victim {
	int pid;
	const char *comm;
	unsigned long anon_rss;
	unsigned long file_rss;
	unsigned long shmem_rss;
	short oom_score_adj;
};

struct pl_tp__exceptions__page_fault_user;
struct pl_tp__task__task_rename;

#pragma clang attribute pop
