#include "script/diagnostics.h"

#include "script/headers.h"

#define MAX_MESSAGES 8

static const struct {
	const char *pattern;
	const char *fix;
} fixes[] = {
	{ "BPF stack limit",
	  "a probe has 512 bytes of stack for all its variables. Make them smaller, or keep a large one in a map or "
	  "in a scratch event" },
	{ "incomplete (definition of )?type '(const )?(struct|union) ",
	  "if this is one of the kernel's types, add #include <vmlinux.h>" },
	{ "built-in function '(mem|str)",
	  "BPF has no C library. These functions need a small, constant size; bpf_probe_read_kernel() copies any size" },
	{ "signed division", "cast both operands to an unsigned type" },
	{ "too many args|defined with too many",
	  "a BPF function takes at most five arguments; make it __always_inline" },
	{ "byte order mark detected", "save the file as UTF-8" },
	{ "'(linux|asm|net|uapi)/.*' file not found",
	  "scripts are compiled without a kernel source tree; #include <vmlinux.h> gives the running kernel's types" },
	{ "unknown target triple|No available targets",
	  "this clang was built without BPF; name another with --clang-path" },
};

struct tidy {
	GString *text;
	GHashTable *seen;
	bool skipping; /* the lines that follow belong to a message that is left out */
};

static bool matches(const char *pattern, const char *line)
{
	return g_regex_match_simple(pattern, line, G_REGEX_RAW, 0);
}

static void take_line(struct tidy *tidy, const char *line)
{
	if (matches("^(In file included from (<built-in>|" PL_VIRTUAL_ROOT "/)|\\d+ (warning|error).* generated|"
		    "fatal error: too many errors|note: \\(skipping)",
		    line))
		return;
	if (matches("^(" PL_VIRTUAL_ROOT "/include/|<scratch space>|<built-in>)\\S* note: ", line))
		tidy->skipping = true;
	else if (matches("^(\\S.*: )?(fatal error|error|warning): ", line))
		tidy->skipping = !g_hash_table_add(tidy->seen, (char *)line) ||
				 (g_hash_table_size(tidy->seen) > MAX_MESSAGES && strstr(line, "warning: "));
	else if (matches("^\\S.*: note: ", line) && !g_hash_table_contains(tidy->seen, line))
		tidy->skipping = false;
	if (!tidy->skipping)
		g_string_append_printf(tidy->text, "%s\n", line);
}

char *pl_diagnostics_tidy(GBytes *messages)
{
	size_t size;
	const char *data = g_bytes_get_data(messages, &size);
	g_autofree char *all = g_strndup(size ? data : "", size);
	g_auto(GStrv) lines = g_strsplit(all, "\n", -1);
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	struct tidy tidy = { .text = g_string_new(NULL), .seen = seen };

	for (char **line = lines; *line; line++)
		if (**line)
			take_line(&tidy, *line);
	for (size_t i = 0; size && i < G_N_ELEMENTS(fixes); i++) {
		g_autofree char *pattern = g_strdup_printf("error: .*(%s)", fixes[i].pattern);

		if (matches(pattern, all))
			g_string_append_printf(tidy.text, "fix: %s\n", fixes[i].fix);
	}
	return g_strchomp(g_string_free(tidy.text, false));
}
