/*
 * Threads and mappings as the records so far describe them. An ended task keeps its name until PL_ENDED_TASKS more have
 * ended, because other events still refer to it. It keeps its mappings only for the samples just after its end.
 */
#pragma once

#include "model/record.h"
#include "stream/mappings.h"

#define PL_ENDED_TASKS 16384
#define PL_KERNEL_PID (-1)

/* One version of a file, or a name such as "[vdso]". It lives while it is mapped, or for good once it is found. */
struct pl_mapped_file {
	s32 pid; /* the first process that mapped it */
	const char *path;
	struct pl_build_id build_id; /* from its MMAP2, or else from the catalog */
	u32 major;
	u32 minor;
	u64 inode;
	u64 generation;
	/* Private. */
	u32 uses;
	bool is_found;
};

/* Whether a mapping's name stands for memory that a program filled itself. */
bool pl_path_is_anonymous(const char *path);

/* A library can be loaded from such memory too. */
static inline bool pl_mapped_file_is_anonymous(const struct pl_mapped_file *file)
{
	return !file->build_id.size && pl_path_is_anonymous(file->path);
}

struct pl_task {
	s32 pid;
	s32 tid;
	/* These tell apart the tasks that had an id in turn: the number of the FORK that started each, or 0. */
	u32 birth;
	u32 process_birth;
	bool is_named; /* otherwise @comm is ":TID", as in perf */
	u8 comm_length;
	char comm[32]; /* untrusted bytes, terminated */
};

struct pl_tasks;

struct pl_tasks *pl_tasks_new(const struct pl_catalog *catalog);
void pl_tasks_free(struct pl_tasks *tasks);

/* Learns from any item, and returns its task. */
const struct pl_task *pl_tasks_update(struct pl_tasks *tasks, const struct pl_item *item);

/*
 * Has pl_tasks_synthesize() repeat a record that defines a stack or a frame, for as long as its process keeps its
 * mappings.
 */
void pl_tasks_keep_stack(struct pl_tasks *tasks, const struct pl_item *item);

/* Fails once the records have described more mappings than a real machine has. */
bool pl_tasks_check(const struct pl_tasks *tasks, GError **error);

/* These give NULL for what is not known. A result is valid until the next update. */
const struct pl_task *pl_tasks_find(const struct pl_tasks *tasks, s32 tid);
const struct pl_mapping *pl_tasks_find_mapping(const struct pl_tasks *tasks, s32 pid, u64 address);
/* The path of a cgroup, from the root of its hierarchy. */
const char *pl_tasks_cgroup(const struct pl_tasks *tasks, u64 id);
/* The first of a process's mappings that ends after @address. */
const struct pl_mapping *pl_tasks_mapping_after(const struct pl_tasks *tasks, s32 pid, u64 address);
/* The process that started it, or 0. */
s32 pl_tasks_parent(const struct pl_tasks *tasks, s32 pid);
/* Two processes or moments with the same number have the same mappings. 0 stands for none. */
u64 pl_tasks_mappings_version(const struct pl_tasks *tasks, s32 pid);

struct pl_buffer;

/* Appends the records that bring a new reader to the same state. */
void pl_tasks_synthesize(const struct pl_tasks *tasks, struct pl_buffer *out);
