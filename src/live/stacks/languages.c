#include "live/stacks/languages.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/escape.h"
#include "model/synthesize.h"

#define MAX_CODES 65536
#define INSTRUCTION_SIZE 2
#define KNOWN_CODES_SIZE (PL_PYTHON_KNOWN_CODES * sizeof(u64))

struct code {
	char *name, *file;
	GBytes *line_table; /* may be NULL */
	s32 first_line, first_traceable;
	GHashTable *addresses; /* of its frames, by the instruction's index */
};

struct process {
	struct pl_language language;
	u64 python_code, python_bias; /* an address in the interpreter's mapping, and how far its file was moved */
	GHashTable *codes;	      /* by id */
	GHashTable *defined;	      /* the addresses of frames */
};

struct pl_languages {
	const struct pl_catalog *catalog;
	const struct pl_tasks *tasks;
	struct pl_notes *notes;
	GHashTable *processes;
	GHashTable *noted_versions;
	int map;	  /* the runtime's, or -1 */
	u64 *known_codes; /* the runtime's, or NULL */
};

static void free_code(void *data)
{
	struct code *code = data;

	g_free(code->name);
	g_free(code->file);
	g_bytes_unref(code->line_table);
	g_hash_table_unref(code->addresses);
	g_free(code);
}

static void free_process(void *data)
{
	struct process *process = data;

	g_hash_table_unref(process->codes);
	g_hash_table_unref(process->defined);
	g_free(process);
}

struct pl_languages *pl_languages_new(const struct pl_catalog *catalog, const struct pl_tasks *tasks,
				      const struct pl_runtime *runtime, struct pl_notes *notes, GError **error)
{
	struct pl_languages languages = { catalog, tasks, notes, .map = -1 };

	if (runtime) {
		languages.map = pl_script_map_fd(runtime->script, "languages");
		languages.known_codes = pl_runtime_share(runtime, "python_codes", KNOWN_CODES_SIZE, error);
		if (!languages.known_codes)
			return NULL;
	}
	languages.processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
	languages.noted_versions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return g_memdup2(&languages, sizeof(languages));
}

void pl_languages_free(struct pl_languages *languages)
{
	if (!languages)
		return;
	if (languages->known_codes)
		munmap(languages->known_codes, KNOWN_CODES_SIZE);
	g_hash_table_unref(languages->processes);
	g_hash_table_unref(languages->noted_versions);
	g_free(languages);
}

static struct process *find_process(const struct pl_languages *languages, s32 pid)
{
	return g_hash_table_lookup(languages->processes, GINT_TO_POINTER(pid));
}

static struct process *get_process(struct pl_languages *languages, s32 pid)
{
	struct process *process = find_process(languages, pid);

	if (process)
		return process;
	process = g_new0(struct process, 1);
	process->codes = g_hash_table_new_full(NULL, NULL, NULL, free_code);
	process->defined = g_hash_table_new(NULL, NULL);
	g_hash_table_insert(languages->processes, GINT_TO_POINTER(pid), process);
	return process;
}

/* If the map is full, the process's stacks are counted as having no Python frames. */
static void tell_runtime(const struct pl_languages *languages, s32 pid, const struct process *process)
{
	if (languages->map >= 0)
		bpf_map_update_elem(languages->map, &pid, &process->language, BPF_ANY);
}

static void forget_process(struct pl_languages *languages, s32 pid)
{
	if (g_hash_table_remove(languages->processes, GINT_TO_POINTER(pid)) && languages->map >= 0)
		bpf_map_delete_elem(languages->map, &pid);
}

static void note_version(struct pl_languages *languages, const struct pl_mapping *mapping, const char *version)
{
	g_autofree char *path = pl_escaped(mapping->file->path);

	if (g_hash_table_add(languages->noted_versions, g_strdup(version)))
		pl_note(languages->notes,
			"%s is Python %s, so its stacks have only native frames; probelet reads those of 3.11 to 3.14",
			path, version);
}

void pl_languages_see_file(void *data, s32 pid, const struct pl_mapping *mapping, const struct pl_code_file *file,
			   u64 bias)
{
	struct pl_languages *languages = data;

	if (file->python.runtime && !file->python.is_known) {
		note_version(languages, mapping, file->python.version);
		return;
	}

	struct process *process = get_process(languages, pid);
	struct pl_language *language = &process->language;

	if (file->python.runtime && language->python_runtime != file->python.runtime + bias) {
		language->python_runtime = file->python.runtime + bias;
		language->python = file->python.layout;
		process->python_code = mapping->start;
		process->python_bias = bias;
		tell_runtime(languages, pid, process);
	}
	if (file->is_go && !language->is_go) {
		language->is_go = true;
		tell_runtime(languages, pid, process);
	}
}

static void inherit(struct pl_languages *languages, s32 pid, s32 parent_pid)
{
	forget_process(languages, pid);

	const struct process *parent = find_process(languages, parent_pid);

	if (!parent)
		return;

	struct process *child = get_process(languages, pid);

	child->language = parent->language;
	child->python_code = parent->python_code;
	child->python_bias = parent->python_bias;
	tell_runtime(languages, pid, child);
}

/* Any other file that holds an interpreter is found when a stack first leads through it. */
static bool is_named_python(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && (g_str_has_prefix(slash, "/python") || g_str_has_prefix(slash, "/libpython"));
}

void pl_languages_update(struct pl_languages *languages, struct pl_code_files *files, const struct pl_item *item)
{
	s32 pid = item->sample.pid;
	bool is_process = pid == item->sample.tid;

	if (item->kind == PL_ITEM_FORK && is_process)
		inherit(languages, pid, item->parent.pid);
	if ((item->kind == PL_ITEM_EXIT && is_process) || (item->kind == PL_ITEM_COMM && item->comm.is_exec))
		forget_process(languages, pid);
	if (item->kind != PL_ITEM_MMAP || !(item->mmap.protection & PROT_EXEC) || !is_named_python(item->mmap.path))
		return;

	const struct pl_mapping *mapping = pl_tasks_mapping_after(languages->tasks, pid, item->mmap.start);

	if (mapping)
		pl_code_files_open(files, pid, mapping);
}

/* The frozen modules of the interpreter are data in its file, whose pages the process may never have touched. */
struct members {
	const struct pl_python_code *record;
	const struct process *process;
	struct pl_binary *interpreter; /* may be NULL */
};

static const u8 *member_in_file(const struct members *members, u16 offset, size_t *size)
{
	u64 address;

	memcpy(&address, members->record->object + offset, sizeof(address));
	*size = 0;
	return members->interpreter
		       ? pl_binary_bytes_at(members->interpreter, address - members->process->python_bias, size)
		       : NULL;
}

static char *read_string(const struct members *members, const u8 *copy, u16 offset)
{
	const struct pl_python_layout *layout = &members->process->language.python;
	size_t size;
	const u8 *in_file = member_in_file(members, offset, &size);

	return pl_python_string(layout, copy, PL_PYTHON_STRING_ROOM) ?: pl_python_string(layout, in_file, size) ?: g_strdup("[unknown]");
}

static GBytes *read_line_table(const struct members *members)
{
	const struct pl_python_code *record = members->record;
	size_t size;
	const u8 *in_file = member_in_file(members, members->process->language.python.line_table, &size);

	return pl_python_bytes(record->line_table, record->start.header.fields.size - sizeof(*record))
		       ?: pl_python_bytes(in_file, size);
}

void pl_languages_add_code(struct pl_languages *languages, struct pl_code_files *files,
			   const struct pl_python_code *record)
{
	s32 pid = (s32)record->origin.task;
	struct process *process = find_process(languages, pid);

	if (!process || !process->language.python_runtime)
		return;

	const struct pl_python_layout *layout = &process->language.python;
	const struct pl_mapping *mapping = pl_tasks_mapping_after(languages->tasks, pid, process->python_code);
	const struct members members = { record, process,
					 mapping ? pl_code_files_open(files, pid, mapping)->binary : NULL };
	struct code *code = g_new(struct code, 1);

	code->name = read_string(&members, record->name, layout->name);
	code->file = read_string(&members, record->file, layout->file);
	code->line_table = read_line_table(&members);
	code->addresses = g_hash_table_new(NULL, NULL);
	memcpy(&code->first_line, record->object + layout->first_line, sizeof(code->first_line));
	memcpy(&code->first_traceable, record->object + layout->first_traceable, sizeof(code->first_traceable));
	if (g_hash_table_size(process->codes) == MAX_CODES) {
		g_hash_table_remove_all(process->codes);
		g_hash_table_remove_all(process->defined);
		memset(languages->known_codes, 0, KNOWN_CODES_SIZE);
	}
	g_hash_table_insert(process->codes, GSIZE_TO_POINTER(record->start.id), code);
}

static u64 mix_text(u64 hash, const char *text)
{
	do
		hash = pl_mix(hash, (u8)*text, PL_ID_MULTIPLIER);
	while (*text++);
	return hash;
}

/* The address is a hash of the line, so that it is the same in every process. */
static u64 define_frame(const struct pl_languages *languages, struct process *process,
			const struct pl_ring_sample_origin *origin, const struct code *code, s64 index,
			struct pl_buffer *out)
{
	u32 line = pl_python_line(code->line_table, code->first_line, index);
	const struct pl_item item = {
		.kind = PL_ITEM_FRAME,
		.sample = { .event = pl_catalog_event(languages->catalog, 0),
			    .pid = (s32)origin->task,
			    .tid = (s32)(origin->task >> 32),
			    .time = origin->time },
		.frame = { PL_FRAME_ADDRESS_OF(mix_text(mix_text((u64)line << 32, code->name), code->file)), line,
			   code->name, code->file },
	};

	if (g_hash_table_add(process->defined, GSIZE_TO_POINTER(item.frame.address)))
		pl_record_synthesize(out, &item);
	return item.frame.address;
}

enum pl_python_lookup pl_languages_find_frame(struct pl_languages *languages,
					      const struct pl_ring_sample_origin *origin,
					      const struct pl_python_frame *frame, u64 *address, struct pl_buffer *out)
{
	struct process *process = find_process(languages, (s32)origin->task);
	struct code *code = process ? g_hash_table_lookup(process->codes, GSIZE_TO_POINTER(frame->code)) : NULL;

	if (!code) {
		/* So that the runtime sends it again. */
		languages->known_codes[(frame->code >> 32) % PL_PYTHON_KNOWN_CODES] = 0;
		return PL_PYTHON_UNKNOWN;
	}

	s64 index = (s64)(frame->position - process->language.python.bytecode) / INSTRUCTION_SIZE;

	if (index < code->first_traceable)
		return PL_PYTHON_NOT_STARTED;
	*address = GPOINTER_TO_SIZE(g_hash_table_lookup(code->addresses, GSIZE_TO_POINTER(index)));
	if (!*address) {
		*address = define_frame(languages, process, origin, code, index, out);
		g_hash_table_insert(code->addresses, GSIZE_TO_POINTER(index), GSIZE_TO_POINTER(*address));
	}
	return PL_PYTHON_FOUND;
}
