/* Finds what the kernel knows of a signal. */
#pragma once

#include "trace_capture.h"

#define MAX_PENDING 8

/* The start of siginfo_t, which is the same on every 64-bit machine that probelet runs on. */
struct signal_info {
	s32 number;
	s32 error;
	s32 code;
	u64 origin;
	s32 status;
};

/* Returns the address of the siginfo of signal @number in @pending, or 0. */
INLINE u64 find_pending(struct sigpending *pending, s32 number)
{
	struct list_head *head = (void *)pending + bpf_core_field_offset(struct sigpending, list), *link = head;

#pragma nounroll
	for (u32 i = 0; i < MAX_PENDING && (link = BPF_CORE_READ(link, next)) != head; i++) {
		void *queued = (void *)link - bpf_core_field_offset(struct sigqueue, list);
		void *info = queued + bpf_core_field_offset(struct sigqueue, info);
		s32 found;

		if (!bpf_probe_read_kernel(&found, sizeof(found), info) && found == number)
			return (u64)info;
	}
	return 0;
}

/* A signal that kills outright is never delivered: it stays queued, and every thread is told to end. */
INLINE u64 find_fatal_signal(void)
{
	struct task_struct *task = untyped_task();
	struct signal_struct *process = BPF_CORE_READ(task, signal);
	s32 number = BPF_CORE_READ(process, group_exit_code);
	u64 info = find_pending(&task->pending, number);

	if (info || BPF_CORE_READ(task, pid) != BPF_CORE_READ(task, tgid))
		return info;
	return find_pending(&process->shared_pending, number);
}
