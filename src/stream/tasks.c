#include "stream/tasks.h"

#include <sys/mman.h>

#include "model/synthesize.h"

#define MAX_PROCESS_MAPPINGS (256 * 1024)
#define MAX_MAPPINGS (4 * 1024 * 1024)
/* A task can still be sampled just after its EXIT record, so a new reader is told about the last few. */
#define RECENTLY_ENDED 64
/* And so many keep their process, with its mappings. */
#define ENDED_WITH_MAPPINGS 1024

struct process {
	s32 pid;
	s32 parent; /* 0 when it is not known */
	u32 birth;
	unsigned int threads;
	bool is_listed; /* no later process has taken its id */
	struct pl_mappings *mappings;
	u64 version;			/* of those */
	bool is_new_program;		/* and has mapped no code yet */
	u64 program_start, program_end; /* of the program's own code, if its start was seen */
	struct pl_buffer stacks;	/* records that mean something only with those mappings */
};

struct thread {
	struct pl_task task;
	struct process *process;
	GList ending;	  /* its link in @ended_in */
	GQueue *ended_in; /* NULL while it runs */
	u64 end_number;
};

struct pl_tasks {
	const struct pl_catalog *catalog;
	GHashTable *threads;
	GHashTable *processes;
	GHashTable *cgroups; /* id to path */
	GHashTable *files;
	struct pl_mapping_store store;
	GQueue just_ended, ended;
	u32 births;
	u64 ends;
	u64 versions;
	struct thread *latest;
	struct process *kernel; /* its thread never ends */
	size_t largest_space;
};

bool pl_path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
						"[heap]", "[stack",    "[anon",		 "/memfd:" };

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(path, prefixes[i]))
			return true;
	return false;
}

static unsigned int hash_file(const void *data)
{
	const struct pl_mapped_file *file = data;
	u32 id;

	memcpy(&id, file->build_id.bytes, sizeof(id));
	return g_str_hash(file->path) ^ file->inode ^ id;
}

static gboolean same_file(const void *left, const void *right)
{
	const struct pl_mapped_file *a = left, *b = right;

	return a->inode == b->inode && a->generation == b->generation && a->major == b->major && a->minor == b->minor &&
	       !memcmp(&a->build_id, &b->build_id, sizeof(a->build_id)) && !strcmp(a->path, b->path);
}

static const struct pl_mapped_file *intern_file(struct pl_tasks *tasks, s32 pid, const struct pl_mmap *mmap)
{
	struct pl_mapped_file wanted = {
		.pid = pid,
		.path = mmap->path,
		.build_id = mmap->build_id,
		.major = mmap->major,
		.minor = mmap->minor,
		.inode = mmap->inode,
		.generation = mmap->generation,
	};
	const char *listed_as = g_str_has_prefix(mmap->path, PL_KERNEL_FILE) ? PL_KERNEL_FILE : mmap->path;
	const struct pl_build_id *listed = g_hash_table_lookup(tasks->catalog->build_ids, listed_as);

	if (listed && !wanted.build_id.size)
		wanted.build_id = *listed;

	struct pl_mapped_file *file = g_hash_table_lookup(tasks->files, &wanted);
	size_t path_size = strlen(mmap->path) + 1;

	if (file)
		return file;
	file = g_malloc(sizeof(*file) + path_size);
	*file = wanted;
	file->path = memcpy(file + 1, mmap->path, path_size);
	g_hash_table_add(tasks->files, file);
	return file;
}

static void count_use(struct pl_mapping_store *store, const struct pl_mapped_file *used, int change)
{
	struct pl_mapped_file *file = (struct pl_mapped_file *)used;

	file->uses += change;
	if (!file->uses && !file->is_found)
		g_hash_table_remove(pl_container_of(store, struct pl_tasks, store)->files, file);
}

static void unmap_all(struct pl_tasks *tasks, struct process *process)
{
	pl_buffer_clear(&process->stacks);
	process->version = process->program_start = process->program_end = 0;
	process->is_new_program = true;
	pl_mappings_release(&tasks->store, g_steal_pointer(&process->mappings));
}

/* Some programs move their own code to huge pages. It keeps its addresses, so the file still describes it. */
static bool is_remapped_text(const struct process *process, const struct pl_mmap *mmap)
{
	return mmap->start >= process->program_start && mmap->start < process->program_end &&
	       mmap->size <= process->program_end - mmap->start && pl_path_is_anonymous(mmap->path);
}

static void map(struct pl_tasks *tasks, struct process *process, const struct pl_mmap *mmap)
{
	u64 end = mmap->start + MIN(mmap->size, UINT64_MAX - mmap->start);

	if (end == mmap->start || is_remapped_text(process, mmap))
		return;
	if (process->is_new_program && mmap->protection & PROT_EXEC && !pl_path_is_anonymous(mmap->path)) {
		process->is_new_program = false;
		process->program_start = mmap->start;
		process->program_end = end;
	}

	const struct pl_mapping mapping = { mmap->start,      end,	   mmap->offset,
					    mmap->protection, mmap->flags, intern_file(tasks, process->pid, mmap) };

	pl_mappings_add(&tasks->store, &process->mappings, &mapping);
	process->version = ++tasks->versions;
	tasks->largest_space = MAX(tasks->largest_space, pl_mappings_count(process->mappings));
}

static struct process *find_process(const struct pl_tasks *tasks, s32 pid)
{
	struct process *latest = tasks->latest ? tasks->latest->process : NULL;

	if (latest && latest->pid == pid && latest->is_listed)
		return latest;
	if (pid == PL_KERNEL_PID && tasks->kernel)
		return tasks->kernel;
	return g_hash_table_lookup(tasks->processes, GINT_TO_POINTER(pid));
}

static void leave_process(struct pl_tasks *tasks, struct thread *thread)
{
	struct process *process = g_steal_pointer(&thread->process);

	if (!process || --process->threads)
		return;
	if (process->is_listed)
		g_hash_table_remove(tasks->processes, GINT_TO_POINTER(process->pid));
	unmap_all(tasks, process);
	g_free(process);
}

static void join_process(struct pl_tasks *tasks, struct thread *thread, s32 pid)
{
	leave_process(tasks, thread);
	thread->task.pid = pid;
	thread->process = find_process(tasks, pid);
	if (!thread->process) {
		thread->process = g_new0(struct process, 1);
		thread->process->pid = pid;
		thread->process->is_listed = true;
		g_hash_table_insert(tasks->processes, GINT_TO_POINTER(pid), thread->process);
	}
	thread->process->threads++;
	thread->task.process_birth = thread->process->birth;
}

static void set_name(struct thread *thread, const char *name)
{
	g_strlcpy(thread->task.comm, name, sizeof(thread->task.comm));
	thread->task.comm_length = strlen(thread->task.comm);
	thread->task.is_named = true;
}

static void revive(struct thread *thread)
{
	if (thread->ended_in)
		g_queue_unlink(thread->ended_in, &thread->ending);
	thread->ended_in = NULL;
}

static void move_to(GQueue *queue, struct thread *thread)
{
	revive(thread);
	thread->ending.data = thread;
	thread->ended_in = queue;
	g_queue_push_tail_link(queue, &thread->ending);
}

static void forget(struct pl_tasks *tasks, struct thread *thread)
{
	revive(thread);
	leave_process(tasks, thread);
	if (tasks->latest == thread)
		tasks->latest = NULL;
	g_hash_table_remove(tasks->threads, GINT_TO_POINTER(thread->task.tid));
}

static struct thread *find_thread(const struct pl_tasks *tasks, s32 tid)
{
	return g_hash_table_lookup(tasks->threads, GINT_TO_POINTER(tid));
}

static struct thread *get_thread(struct pl_tasks *tasks, s32 pid, s32 tid)
{
	struct thread *thread =
		tasks->latest && tasks->latest->task.tid == tid ? tasks->latest : find_thread(tasks, tid);

	if (!thread) {
		thread = g_new0(struct thread, 1);
		thread->task.tid = tid;
		thread->task.comm_length = g_snprintf(thread->task.comm, sizeof(thread->task.comm), ":%d", tid);
		g_hash_table_insert(tasks->threads, GINT_TO_POINTER(tid), thread);
	}
	/* A task that is being reaped is sampled with -1 for its ids. */
	if (!thread->process || (thread->task.pid != pid && pid != -1 && tid != -1))
		join_process(tasks, thread, pid);
	tasks->latest = thread;
	return thread;
}

static struct thread *start_thread(struct pl_tasks *tasks, const struct pl_item *item)
{
	s32 pid = item->sample.pid, tid = item->sample.tid;

	if (tid <= 0) /* not visible in the recorder's pid namespace */
		return get_thread(tasks, pid, tid);
	if (find_thread(tasks, tid))
		forget(tasks, find_thread(tasks, tid));
	if (pid == tid && find_process(tasks, pid)) {
		find_process(tasks, pid)->is_listed = false;
		g_hash_table_remove(tasks->processes, GINT_TO_POINTER(pid));
	}

	const struct thread *parent = item->parent.tid > 0 ? find_thread(tasks, item->parent.tid) : NULL;
	const struct process *origin = find_process(tasks, item->parent.pid);
	struct thread *thread = get_thread(tasks, pid, tid);

	if (parent && parent->task.is_named)
		set_name(thread, parent->task.comm);
	thread->task.birth = ++tasks->births;
	if (pid == tid) {
		thread->process->parent = item->parent.pid;
		thread->process->birth = thread->task.process_birth = thread->task.birth;
	}
	/* Perf sets this flag on the forks that it makes up for tasks that were already running. */
	if (pid == tid && origin && !(item->record->misc & PERF_RECORD_MISC_FORK_EXEC)) {
		thread->process->mappings = pl_mappings_share(origin->mappings);
		thread->process->version = origin->version;
		thread->process->program_start = origin->program_start;
		thread->process->program_end = origin->program_end;
	}
	return thread;
}

static void end_thread(struct pl_tasks *tasks, struct thread *thread)
{
	if (thread->task.tid <= 0)
		return;
	move_to(&tasks->just_ended, thread);
	thread->end_number = ++tasks->ends;
	if (tasks->just_ended.length > ENDED_WITH_MAPPINGS) {
		struct thread *oldest = tasks->just_ended.head->data;

		move_to(&tasks->ended, oldest);
		leave_process(tasks, oldest);
	}
	if (tasks->just_ended.length + tasks->ended.length > PL_ENDED_TASKS)
		forget(tasks, tasks->ended.head->data);
}

G_GNUC_NO_INLINE static const struct pl_task *update(struct pl_tasks *tasks, const struct pl_item *item)
{
	if (item->kind == PL_ITEM_FORK)
		return &start_thread(tasks, item)->task;

	struct thread *thread = get_thread(tasks, item->sample.pid, item->sample.tid);

	if (item->kind == PL_ITEM_COMM) {
		set_name(thread, item->comm.name);
		revive(thread);
		if (item->comm.is_exec && thread->task.pid != PL_KERNEL_PID)
			unmap_all(tasks, thread->process);
	} else if (item->kind == PL_ITEM_EXIT) {
		end_thread(tasks, thread);
	} else if (item->kind == PL_ITEM_MMAP) {
		bool in_kernel = item->sample.cpumode == PERF_RECORD_MISC_KERNEL;

		map(tasks, in_kernel ? find_process(tasks, PL_KERNEL_PID) : thread->process, &item->mmap);
	} else if (item->kind == PL_ITEM_CGROUP) {
		g_hash_table_insert(tasks->cgroups, GSIZE_TO_POINTER(item->cgroup.id), g_strdup(item->cgroup.path));
	}
	return &thread->task;
}

const struct pl_task *pl_tasks_update(struct pl_tasks *tasks, const struct pl_item *item)
{
	const struct thread *latest = tasks->latest;

	if (item->kind == PL_ITEM_SAMPLE && latest && latest->task.tid == item->sample.tid &&
	    latest->task.pid == item->sample.pid && latest->process)
		return &latest->task;
	return update(tasks, item);
}

void pl_tasks_keep_stack(struct pl_tasks *tasks, const struct pl_item *item)
{
	pl_put(&get_thread(tasks, item->sample.pid, item->sample.tid)->process->stacks, item->record,
	       item->record->size);
}

bool pl_tasks_check(const struct pl_tasks *tasks, GError **error)
{
	if (tasks->store.nodes <= MAX_MAPPINGS && tasks->largest_space <= MAX_PROCESS_MAPPINGS)
		return true;
	return pl_fail(error, PL_ERROR_DATA, "too many memory mappings: the limits are %d in a process and %d in all",
		       MAX_PROCESS_MAPPINGS, MAX_MAPPINGS);
}

struct pl_tasks *pl_tasks_new(const struct pl_catalog *catalog)
{
	struct pl_tasks *tasks = g_new0(struct pl_tasks, 1);

	tasks->catalog = catalog;
	tasks->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	tasks->processes = g_hash_table_new(NULL, NULL);
	tasks->cgroups = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	tasks->files = g_hash_table_new_full(hash_file, same_file, g_free, NULL);
	tasks->store.count_use = count_use;
	tasks->kernel = get_thread(tasks, PL_KERNEL_PID, -1)->process;
	set_name(get_thread(tasks, 0, 0), "swapper");
	return tasks;
}

void pl_tasks_free(struct pl_tasks *tasks)
{
	GHashTableIter iterator;
	void *thread;

	if (!tasks)
		return;
	for (g_hash_table_iter_init(&iterator, tasks->threads); g_hash_table_iter_next(&iterator, NULL, &thread);)
		leave_process(tasks, thread);
	g_hash_table_unref(tasks->threads);
	g_hash_table_unref(tasks->processes);
	g_hash_table_unref(tasks->cgroups);
	g_hash_table_unref(tasks->files);
	g_free(tasks);
}

const struct pl_task *pl_tasks_find(const struct pl_tasks *tasks, s32 tid)
{
	const struct thread *thread = find_thread(tasks, tid);

	return thread ? &thread->task : NULL;
}

const struct pl_mapping *pl_tasks_mapping_after(const struct pl_tasks *tasks, s32 pid, u64 address)
{
	const struct process *process = find_process(tasks, pid);

	return process ? pl_mappings_after(process->mappings, address) : NULL;
}

s32 pl_tasks_parent(const struct pl_tasks *tasks, s32 pid)
{
	const struct process *process = find_process(tasks, pid);

	return process ? process->parent : 0;
}

u64 pl_tasks_mappings_version(const struct pl_tasks *tasks, s32 pid)
{
	const struct process *process = find_process(tasks, pid);

	return process ? process->version : 0;
}

const struct pl_mapping *pl_tasks_find_mapping(const struct pl_tasks *tasks, s32 pid, u64 address)
{
	const struct pl_mapping *mapping = pl_tasks_mapping_after(tasks, pid, address);

	if (!mapping || mapping->start > address)
		return NULL;
	/* Frames and symbol tables will refer to it. */
	((struct pl_mapped_file *)mapping->file)->is_found = true;
	return mapping;
}

const char *pl_tasks_cgroup(const struct pl_tasks *tasks, u64 id)
{
	return g_hash_table_lookup(tasks->cgroups, GSIZE_TO_POINTER(id));
}

static void synthesize_mappings(const struct process *process, struct pl_item *item, struct pl_buffer *out,
				struct pl_buffer *stacks)
{
	item->kind = PL_ITEM_MMAP;
	item->sample.cpumode = process->pid == PL_KERNEL_PID ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	for (const struct pl_mapping *mapping = pl_mappings_after(process->mappings, 0); mapping;
	     mapping = pl_mappings_after(process->mappings, mapping->end)) {
		const struct pl_mapped_file *file = mapping->file;

		item->mmap = (struct pl_mmap){
			.start = mapping->start,
			.size = mapping->end - mapping->start,
			.offset = mapping->offset,
			.path = file->path,
			.build_id = file->build_id,
			.major = file->major,
			.minor = file->minor,
			.inode = file->inode,
			.generation = file->generation,
			.protection = mapping->protection,
			.flags = mapping->flags,
		};
		pl_record_synthesize(out, item);
	}
	pl_put(stacks, process->stacks.data, process->stacks.length);
}

void pl_tasks_synthesize(const struct pl_tasks *tasks, struct pl_buffer *out)
{
	g_autoptr(GHashTable) described = g_hash_table_new(NULL, NULL);
	g_auto(pl_buffer) stacks = {};
	GHashTableIter iterator;
	void *id, *value;

	for (g_hash_table_iter_init(&iterator, tasks->cgroups); g_hash_table_iter_next(&iterator, &id, &value);)
		pl_record_synthesize(out, &(struct pl_item){ .kind = PL_ITEM_CGROUP,
							     .sample.event = pl_catalog_event(tasks->catalog, 0),
							     .cgroup = { GPOINTER_TO_SIZE(id), value } });
	for (g_hash_table_iter_init(&iterator, tasks->threads); g_hash_table_iter_next(&iterator, NULL, &value);) {
		const struct thread *thread = value;
		struct pl_item item = {
			.kind = PL_ITEM_COMM,
			.sample = { .event = pl_catalog_event(tasks->catalog, 0),
				    .pid = thread->task.pid,
				    .tid = thread->task.tid },
			.comm.name = thread->task.comm,
		};

		if (thread->ended_in && thread->end_number + RECENTLY_ENDED < tasks->ends)
			continue;
		if (thread->task.is_named && thread->task.tid > 0)
			pl_record_synthesize(out, &item);
		if (thread->process == find_process(tasks, thread->task.pid) &&
		    g_hash_table_add(described, thread->process))
			synthesize_mappings(thread->process, &item, out, &stacks);
	}
	pl_put(out, stacks.data, stacks.length);
}
