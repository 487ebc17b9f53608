/* The few kernel constants and members that wall.bpf.c reads. The members move to the running kernel's offsets. */
#pragma once

#define TASK_RUNNING 0
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define TASK_DEAD 0x80

#define PF_SIGNALED 0x400
#define SIGNAL_GROUP_EXIT 0x4

#define TIMER_SOFTIRQ 1
#define NET_RX_SOFTIRQ 3

#define S_IFMT 0170000
#define S_IFIFO 0010000
#define S_IFCHR 0020000
#define S_IFDIR 0040000
#define S_IFBLK 0060000
#define S_IFREG 0100000
#define S_IFSOCK 0140000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct inode {
	unsigned short i_mode;
};

struct file {
	struct inode *f_inode;
};

struct mm_struct {
	unsigned long arg_start, arg_end;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct signal_struct {
	unsigned int flags;
};

struct sched_entity {
	u64 sum_exec_runtime;
};

struct task_struct {
	struct sched_entity se;
	unsigned int flags;
	struct signal_struct *signal;
	unsigned int __state;
	unsigned int in_iowait : 1;
	int pid;
	struct mm_struct *mm;
	struct files_struct *files;
};

#pragma clang attribute pop
