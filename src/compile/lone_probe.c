#include "compile/lone_probe.h"

/* The macros number a probe's function with __COUNTER__, which nothing before the first probe has used. */
#define FUNCTION "pl_probe_0"

/* What <probelet.h> and libbpf's headers take from vmlinux.h. */
#define TYPES_OF_HEADERS                                                                                    \
	"u8 u16 u32 u64 s8 s16 s32 s64 __u8 __u16 __u32 __u64 __s8 __s16 __s32 __s64 __be16 __be32 __wsum " \
	"bool true size_t ssize_t pid_t struct task_struct struct pt_regs struct user_pt_regs"

static const struct form {
	const char *macro;
	const char *kind; /* as in its PL__MARK() */
	guint names;	  /* how many of the macro's arguments make its target */
	bool has_file;
} forms[] = {
	{ "SYSCALL_ENTER", "syscall_enter", 1, false },
	{ "SYSCALL_EXIT", "syscall_exit", 1, false },
	{ "SYSCALL_TIME", "timed_syscall_enter", 1, false },
	{ "TRACEPOINT", "tracepoint", 2, false },
	{ "RAW_TRACEPOINT", "raw_tracepoint", 1, false },
	{ "KPROBE", "kprobe", 1, false },
	{ "KRETPROBE", "kretprobe", 1, false },
	{ "KPROBE_TIME", "timed_kprobe", 1, false },
	{ "UPROBE", "uprobe", 2, true },
	{ "URETPROBE", "uretprobe", 2, true },
	{ "UPROBE_TIME", "timed_uprobe", 2, true },
	{ "USDT", "usdt", 3, true },
	{ "INTERVAL", "interval", 1, false },
	{ "PROFILE", "profile", 1, false },
	{ "BEGIN", "begin", 0, false },
	{ "END", "end", 0, false },
};

struct reader {
	const struct pl_dependencies *written;
	guint next;
};

static const char *take_any(struct reader *reader)
{
	return pl_dependencies_token(reader->written, reader->next++);
}

static bool take(struct reader *reader, const char *token)
{
	bool is_there = !strcmp(pl_dependencies_token(reader->written, reader->next), token);

	reader->next += is_there;
	return is_there;
}

static const struct form *take_macro(struct reader *reader)
{
	take(reader, "ANY_TASK");
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		if (take(reader, forms[i].macro))
			return take(reader, "(") ? &forms[i] : NULL;
	return NULL;
}

/* Each name must be one token, so that no spaces have to be guessed. */
static bool take_target(struct reader *reader, const struct form *form, GString *target)
{
	for (guint i = 0; i < form->names; i++) {
		if (i && !take(reader, ","))
			return false;

		const char *token = take_any(reader);

		/* A file is a string, where the other names are turned into one. */
		if (!i && form->has_file && (*token != '"' || strchr(token, '\\')))
			return false;
		if (!i && form->has_file)
			g_string_append_len(target, token + 1, (gssize)strcspn(token + 1, "\""));
		else
			g_string_append_printf(target, "%s%s", i ? ":" : "", token);
	}
	return true;
}

/* Up to the closing parenthesis. Returns their number, or -1 unless all are simple. */
static int take_parameters(struct reader *reader)
{
	int count = 0;

	while (!take(reader, ")")) {
		const char *token = take_any(reader);

		count += *token == ',';
		if (!count || !*token || *token == '(')
			return -1;
	}
	return count;
}

static bool take_last_block(struct reader *reader)
{
	int depth = take(reader, "{");

	while (depth && reader->next < reader->written->tokens->len) {
		const char *token = take_any(reader);

		depth += (*token == '{') - (*token == '}');
	}
	return reader->next == reader->written->tokens->len;
}

/* Without the macros' expansions, any name may be a member's, as in BPF_CORE_READ(file, f_inode). */
static void take_words_for_members(struct pl_dependencies *dependencies)
{
	GHashTableIter each;
	char *word;

	for (g_hash_table_iter_init(&each, dependencies->words); g_hash_table_iter_next(&each, (void **)&word, NULL);)
		g_hash_table_add(dependencies->members, g_strdup(word));
}

struct pl_dependencies *pl_lone_probe_dependencies(const struct pl_dependencies *written)
{
	struct reader reader = { .written = written };
	const struct form *form = take_macro(&reader);
	g_autoptr(GString) target = g_string_new(NULL);
	int declared = form && take_target(&reader, form, target) ? take_parameters(&reader) : -1;

	if (declared < 0 || !take_last_block(&reader))
		return NULL;

	g_autofree char *escaped = g_strescape(target->str, NULL);
	GString *text = g_string_new(TYPES_OF_HEADERS "\n# 1 \"script\"\n");

	g_string_append_printf(text, "\"pl_mark/\" \"" FUNCTION "/%s/%d/%s\";", form->kind, declared, escaped);
	for (guint i = 0; i < written->tokens->len; i++)
		g_string_append_printf(text, " %s", pl_dependencies_token(written, i));

	g_autoptr(GBytes) bytes = g_string_free_to_bytes(text);
	struct pl_dependencies *dependencies = pl_dependencies_new(bytes);

	take_words_for_members(dependencies);
	return dependencies;
}

bool pl_lone_probe_reads_kernel(const struct pl_dependencies *dependencies)
{
	return g_hash_table_contains(dependencies->words, "BPF_CORE_READ") ||
	       g_hash_table_contains(dependencies->words, "bpf_get_current_task_btf");
}
