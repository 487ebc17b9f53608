#include "symbols/kallsyms.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>

#include "base/kernel_files.h"

#define KALLSYMS "/proc/kallsyms"
#define LINE_SIZE 1024 /* the kernel's names have at most 512 bytes */

/* A line is "ADDRESS TYPE NAME", and for a module a tab and "[MODULE]". */
static bool parse_line(char *line, struct pl_symbol *symbol)
{
	char *rest = line;
	u64 address = 0;

	/* strtoull() would take a tenth of the time. */
	for (; g_ascii_isxdigit(*rest); rest++)
		address = address << 4 | ((*rest & 15) + 9 * (*rest >> 6));
	if (strlen(rest) < 4 || g_ascii_tolower(rest[1]) == 'a')
		return false;

	char type = rest[1];

	rest += 3;
	*symbol = (struct pl_symbol){
		.address = address,
		.name = strsep(&rest, "\t\n"),
		.is_function = strchr("tTwW", type),
		.binding = g_ascii_isupper(type) ? STB_GLOBAL : STB_LOCAL,
	};
	if (rest && *rest++ == '[')
		symbol->module = strsep(&rest, "]");
	return true;
}

/* These only mark where a section ends. Nothing at or after them is theirs. */
static bool is_end_marker(const char *name)
{
	return strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0 || strcmp(name, "_end") == 0 ||
	       strcmp(name, "__brk_limit") == 0;
}

struct pl_symbol_table *pl_kallsyms_load(GError **error)
{
	FILE *file = pl_kernel_file_stream(KALLSYMS);
	struct pl_symbol symbol;
	char line[LINE_SIZE];

	if (!file) {
		pl_fail_errno(error, errno, "cannot read the kernel's symbols from " KALLSYMS);
		return NULL;
	}

	struct pl_symbol_table *table = pl_symbol_table_new();

	/* Half of a kernel's symbols name the padding before a function. */
	while (fgets(line, sizeof(line), file))
		if (parse_line(line, &symbol) && !g_str_has_prefix(symbol.name, "__pfx_"))
			pl_symbol_table_add(table, &symbol,
					    !symbol.address || is_end_marker(symbol.name) ? 0 : UINT64_MAX);
	fclose(file);
	pl_symbol_table_seal(table);
	return table;
}

u64 pl_kallsyms_address(const char *name)
{
	FILE *file = pl_kernel_file_stream(KALLSYMS);
	struct pl_symbol symbol;
	char line[LINE_SIZE];
	bool found = false;

	if (!file)
		return 0;
	while (!found && fgets(line, sizeof(line), file))
		found = parse_line(line, &symbol) && strcmp(symbol.name, name) == 0;
	fclose(file);
	return found ? symbol.address : 0;
}
