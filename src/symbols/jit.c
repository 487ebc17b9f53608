#include "symbols/jit.h"

#include <stdio.h>
#include <unistd.h>

#include "symbols/file.h"

#define LINE_SIZE 4096
#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_CODE_LOAD 0
#define JITDUMP_CODE_MOVE 1

struct jitdump_header {
	u32 magic, version, size;
};

/* Every record starts with the first three. A load is followed by its name. */
struct jitdump_record {
	u32 kind, size;
	u64 time;
	u32 pid, tid;
	u64 mapped_at;
	union {
		struct {
			u64 address, size, index;
		} load;
		struct {
			u64 old_address, address, size;
		} move;
	};
};

/* The pid by which a living process knows itself: the last one on its NSpid line. 0 when it has gone. */
static pid_t inner_pid(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", pid), *status = NULL;
	char *line = g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, "\nNSpid:\t") : NULL;

	if (!line)
		return 0;
	line++;
	return (pid_t)g_ascii_strtoll(strrchr(strsep(&line, "\n"), '\t'), NULL, 10);
}

int pl_jit_map_open(pid_t pid)
{
	pid_t inner = inner_pid(pid);
	g_autofree char *inside = g_strdup_printf("/tmp/perf-%d.map", inner);
	g_autofree char *outside = g_strdup_printf("/tmp/perf-%d.map", pid);
	int fd = inner ? pl_open_regular(inside, pid, NULL) : -1;

	return fd >= 0 ? fd : pl_open_regular(outside, 0, NULL);
}

bool pl_path_is_jitdump(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && g_str_has_prefix(slash, "/jit-") && g_str_has_suffix(slash, ".dump");
}

int pl_jitdump_open(const char *path, pid_t pid)
{
	int fd = pl_open_regular(path, pid, NULL);

	return fd >= 0 ? fd : pl_open_regular(path, 0, NULL);
}

static bool parse_line(char *line, struct pl_symbol *symbol)
{
	char *size, *name;

	*symbol = (struct pl_symbol){ .address = g_ascii_strtoull(line, &size, 16), .is_function = true };
	symbol->size = g_ascii_strtoull(size, &name, 16);
	symbol->name = g_strstrip(name);
	return size != line && name != size && symbol->name[0] && symbol->address + symbol->size > symbol->address;
}

static int compare_addresses(const void *left, const void *right)
{
	const struct pl_symbol *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

/* The tree holds symbols that do not overlap. This finds one that overlaps @wanted. */
static int find_overlap(const void *held, const void *wanted)
{
	const struct pl_symbol *old = held, *new = wanted;

	if (new->address + new->size <= old->address)
		return -1;
	return new->address >= old->address + old->size;
}

static void replace_code(GTree *code, const struct pl_symbol *symbol)
{
	size_t length = strlen(symbol->name) + 1;
	struct pl_symbol *copy = g_malloc(sizeof(*copy) + length), *old;

	while ((old = g_tree_search(code, find_overlap, symbol))) {
		g_tree_remove(code, old);
		g_free(old);
	}
	*copy = *symbol;
	copy->name = memcpy(copy + 1, symbol->name, length);
	g_tree_insert(code, copy, copy);
}

static gboolean move_to_table(void *key, void *symbol, void *table)
{
	pl_symbol_table_add(table, symbol, 0);
	g_free(symbol);
	return false;
}

static void read_lines(FILE *file, GTree *code)
{
	struct pl_symbol symbol;
	char line[LINE_SIZE];

	/* The rest of an overlong line is not a line. */
	for (bool at_start = true; ftell(file) < PL_JIT_MAP_LIMIT && fgets(line, sizeof(line), file);) {
		bool is_whole = strchr(line, '\n');

		if (at_start && parse_line(line, &symbol))
			replace_code(code, &symbol);
		at_start = is_whole;
	}
}

static void take_jitdump_record(FILE *file, const struct jitdump_record *record, GTree *code)
{
	char name[LINE_SIZE] = "";
	struct pl_symbol symbol = { .name = name, .is_function = true };

	if (record->kind == JITDUMP_CODE_LOAD) {
		symbol.address = record->load.address;
		symbol.size = record->load.size;
		name[fread(name, 1, MIN(sizeof(name) - 1, record->size - sizeof(*record)), file)] = '\0';
	} else if (record->kind == JITDUMP_CODE_MOVE) {
		const struct pl_symbol *old =
			g_tree_lookup(code, &(struct pl_symbol){ .address = record->move.old_address });

		symbol.address = record->move.address;
		symbol.size = record->move.size;
		g_strlcpy(name, old ? old->name : "", sizeof(name));
	}
	g_strdelimit(name, "\n", ' ');
	if (name[0] && symbol.address + symbol.size > symbol.address)
		replace_code(code, &symbol);
}

static void read_jitdump(FILE *file, long start, GTree *code)
{
	const size_t common_size = offsetof(struct jitdump_record, pid);
	struct jitdump_record record;

	for (long at = start; at < PL_JIT_MAP_LIMIT && fseek(file, at, SEEK_SET) == 0; at += record.size) {
		size_t size = fread(&record, 1, sizeof(record), file);

		if (size < common_size || record.size < common_size)
			return;
		if (size == sizeof(record) && record.size > sizeof(record))
			take_jitdump_record(file, &record, code);
	}
}

/* Closes @file, which may be NULL. */
static struct pl_symbol_table *read_table(FILE *file)
{
	struct pl_symbol_table *table = pl_symbol_table_new();
	g_autoptr(GTree) code = g_tree_new(compare_addresses);
	struct jitdump_header header = { 0 };

	if (file && fseek(file, 0, SEEK_SET) == 0 && fread(&header, sizeof(header), 1, file) &&
	    header.magic == JITDUMP_MAGIC)
		read_jitdump(file, header.size, code);
	else if (file && fseek(file, 0, SEEK_SET) == 0)
		read_lines(file, code);
	if (file)
		fclose(file);
	g_tree_foreach(code, move_to_table, table);
	pl_symbol_table_seal(table);
	return table;
}

struct pl_symbol_table *pl_jit_map_read(int fd)
{
	return read_table(fdopen(dup(fd), "r"));
}

struct pl_symbol_table *pl_jit_map_parse(GBytes *text)
{
	return read_table(fmemopen((void *)g_bytes_get_data(text, NULL), g_bytes_get_size(text), "r"));
}

void pl_jit_map_put(struct pl_buffer *out, const struct pl_symbol_table *table)
{
	size_t count;
	const struct pl_symbol *symbols = pl_symbol_table_all(table, &count);

	for (size_t i = 0; i < count; i++)
		pl_put_format(out, "%" PRIx64 " %" PRIx64 " %s\n", symbols[i].address, symbols[i].size,
			      symbols[i].name);
}
