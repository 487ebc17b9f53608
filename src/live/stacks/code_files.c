#include "live/stacks/code_files.h"

#include <sys/mman.h>

#include "stream/stack_files.h"
#include "symbols/dynamic.h"

#define MAX_FILES 512
#define MAX_RULES (128 * 1024)
#define PLACE_BITS 14

struct cached_place {
	u64 version, address;
	struct pl_code_place place;
};

struct pl_code_files {
	const struct pl_catalog *catalog;
	const struct pl_tasks *tasks;
	pl_code_file_fn on_use;
	void *data;
	GHashTable *files; /* by identity */
	u64 uses;
	u32 rule_count;
	struct cached_place places[1 << PLACE_BITS];
};

/* Copies of one build are one file. */
static unsigned int hash_identity(const void *data)
{
	const struct pl_mapped_file *file = data;
	u32 start;

	memcpy(&start, file->build_id.bytes, sizeof(start));
	return file->build_id.size ? start : g_str_hash(file->path) ^ file->inode;
}

static gboolean same_identity(const void *left, const void *right)
{
	const struct pl_mapped_file *a = left, *b = right;

	if (a->build_id.size || b->build_id.size)
		return !memcmp(&a->build_id, &b->build_id, sizeof(a->build_id));
	return a->inode == b->inode && a->generation == b->generation && a->major == b->major && a->minor == b->minor &&
	       !strcmp(a->path, b->path);
}

static void free_file(void *data)
{
	struct pl_code_file *file = data;

	g_hash_table_unref(file->rules);
	pl_binary_free(file->binary);
	g_free((char *)file->identity.path);
	g_free(file);
}

struct pl_code_files *pl_code_files_new(const struct pl_catalog *catalog, const struct pl_tasks *tasks,
					pl_code_file_fn on_use, void *data)
{
	struct pl_code_files *files = g_new0(struct pl_code_files, 1);

	files->catalog = catalog;
	files->tasks = tasks;
	files->on_use = on_use;
	files->data = data;
	files->files = g_hash_table_new_full(hash_identity, same_identity, NULL, free_file);
	return files;
}

void pl_code_files_free(struct pl_code_files *files)
{
	g_hash_table_unref(files->files);
	g_free(files);
}

static int compare_last_uses(const void *left, const void *right)
{
	const struct pl_code_file *a = left, *b = right;

	return (a->last_use > b->last_use) - (a->last_use < b->last_use);
}

static void close_least_used(struct pl_code_files *files)
{
	g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(files->files), compare_last_uses);

	for (const GList *oldest = all; g_hash_table_size(files->files) > MAX_FILES * 3 / 4; oldest = oldest->next)
		g_hash_table_remove(files->files, &((struct pl_code_file *)oldest->data)->identity);
	/* Their rules may refer to those files. */
	memset(files->places, 0, sizeof(files->places));
}

static void read_file(struct pl_code_files *files, struct pl_code_file *file, s32 pid, const struct pl_mapping *mapping)
{
	g_free((char *)file->identity.path);
	file->identity = *mapping->file;
	file->identity.pid = pid;
	file->identity.path = g_strdup(mapping->file->path);
	file->binary = pl_mapping_open(files->catalog, files->tasks, mapping, pid);
	if (file->binary && !pl_binary_is_native(file->binary))
		g_clear_pointer(&file->binary, pl_binary_free);
	if (!file->binary)
		return;

	/* Looking for Python reads symbols, which libelf would keep. */
	g_autoptr(pl_binary) other_handle = pl_binary_reopen(file->binary);
	size_t size;

	if (other_handle)
		file->python = pl_python_find(other_handle);
	/* That maps the file, for the names of frozen modules. */
	if (file->python.is_known)
		pl_binary_bytes_at(file->binary, file->python.runtime, &size);
	file->is_library = !pl_binary_is_program(file->binary);
	file->is_go = pl_binary_is_go(file->binary);
	pl_binary_detach(file->binary, PL_BINARY_FRAMES);
}

static bool find_bias(const struct pl_code_file *file, const struct pl_mapping *mapping, u64 address, u64 *bias)
{
	u64 in_file;

	if (!file->binary || !pl_binary_address_of(file->binary, address - mapping->start + mapping->offset, &in_file))
		return false;
	*bias = address - in_file;
	return true;
}

static struct pl_code_file *open_file(struct pl_code_files *files, s32 pid, const struct pl_mapping *mapping)
{
	struct pl_code_file *file = g_hash_table_lookup(files->files, mapping->file);
	u64 bias;

	if (!file) {
		if (g_hash_table_size(files->files) == MAX_FILES)
			close_least_used(files);
		file = g_new0(struct pl_code_file, 1);
		file->rules = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		read_file(files, file, pid, mapping);
		g_hash_table_insert(files->files, &file->identity, file);
	} else if (!file->binary && file->identity.pid != pid) {
		/* Another process may have it within reach. */
		read_file(files, file, pid, mapping);
	}
	file->last_use = ++files->uses;
	/* A mapping's first page may also hold the end of the segment before. */
	if ((file->is_go || file->python.runtime) &&
	    find_bias(file, mapping, mapping->start + (mapping->end - mapping->start) / 2, &bias))
		files->on_use(files->data, pid, mapping, file, bias);
	return file;
}

const struct pl_code_file *pl_code_files_open(struct pl_code_files *files, s32 pid, const struct pl_mapping *mapping)
{
	return open_file(files, pid, mapping);
}

static void forget_rules(void *identity, void *file, void *unused)
{
	g_hash_table_remove_all(((struct pl_code_file *)file)->rules);
}

static struct pl_unwind_rule rule_at(struct pl_code_files *files, struct pl_code_file *file, u64 address)
{
	const struct pl_unwind_rule *known = g_hash_table_lookup(file->rules, GSIZE_TO_POINTER(address));

	if (known)
		return *known;
	if (++files->rule_count % MAX_RULES == 0)
		g_hash_table_foreach(files->files, forget_rules, NULL);

	struct pl_unwind_rule rule = pl_unwind_rule_at(file->binary, address);

	g_hash_table_insert(file->rules, GSIZE_TO_POINTER(address), g_memdup2(&rule, sizeof(rule)));
	return rule;
}

static bool read_place(struct pl_code_files *files, s32 pid, u64 address, struct pl_code_place *place)
{
	const struct pl_mapping *mapping = pl_tasks_mapping_after(files->tasks, pid, address);
	u64 bias;

	if (!mapping || mapping->start > address || !(mapping->protection & PROT_EXEC) ||
	    !strcmp(mapping->file->path, "[uprobes]"))
		return false;
	*place =
		(struct pl_code_place){ .rule.kind = PL_RULE_FRAME_POINTER, .file_hash = hash_identity(mapping->file) };
	if (pl_mapped_file_is_anonymous(mapping->file))
		return true;

	struct pl_code_file *file = open_file(files, pid, mapping);

	if (!find_bias(file, mapping, address, &bias)) {
		place->rule.kind = PL_RULE_UNKNOWN;
		return true;
	}
	address -= bias;
	place->rule = rule_at(files, file, address);
	place->is_in_library = file->is_library;
	place->runs_python =
		file->python.is_known && address >= file->python.loop_start && address < file->python.loop_end;
	return true;
}

const struct pl_code_place *pl_code_files_find(struct pl_code_files *files, s32 pid, u64 version, u64 address)
{
	struct cached_place *cached = &files->places[(address ^ version << 40) * PL_ID_MULTIPLIER >> (64 - PLACE_BITS)];
	struct pl_code_place place;

	if (!version)
		return NULL;
	if (cached->version == version && cached->address == address)
		return &cached->place;
	if (!read_place(files, pid, address, &place))
		return NULL;
	*cached = (struct cached_place){ version, address, place };
	return &cached->place;
}
