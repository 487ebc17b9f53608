#include "symbols/jit.h"

#include <stdio.h>
#include <unistd.h>

#include "symbols/file.h"

#define LINE_SIZE 4096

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

struct pl_symbol_table *pl_jit_map_read(int fd)
{
	struct pl_symbol_table *table = pl_symbol_table_new();
	g_autoptr(GTree) code = g_tree_new(compare_addresses);
	FILE *file = fdopen(dup(fd), "r");
	struct pl_symbol symbol;
	char line[LINE_SIZE];

	/* The rest of an overlong line is not a line. */
	for (bool at_start = true; file && ftell(file) < PL_JIT_MAP_LIMIT && fgets(line, sizeof(line), file);) {
		bool is_whole = strchr(line, '\n');

		if (at_start && parse_line(line, &symbol))
			replace_code(code, &symbol);
		at_start = is_whole;
	}
	if (file)
		fclose(file);
	g_tree_foreach(code, move_to_table, table);
	pl_symbol_table_seal(table);
	return table;
}
