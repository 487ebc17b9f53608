#include "compile/diagnostics.h"

#include "compile/headers.h"

#define MAX_MESSAGES 5
#define MAX_LINES 2000
#define UNDECLARED_FUNCTION "(?:implicit declaration of|call to undeclared) function "
#define TEXT_FROM_POINTER "a pointer cannot initialise a char or an array of char"

/* Messages that speak of the inside of probelet's macros, or of LLVM's. */
static const struct {
	const char *pattern;
	const char *replacement;
} rewordings[] = {
	{ "use of undeclared identifier 'pl_number__(\\w+)'.*", "no EVENT(), TIMER() or map above is called '\\1'" },
	{ UNDECLARED_FUNCTION "'pl_(hist|counts|stats)__(\\w+?)(?:__get)?'.*", "no \\U\\1\\E() above is called '\\2'" },
	{ "(unknown type name|use of undeclared identifier) 'pl_too_many_arguments'.*",
	  "there may be 12 arguments; put more into a struct, or into a second call" },
	{ "^/dev/null:\\d+:\\d+: error: (.*)", "error: \\1 at the end of the script" },
	{ "static.assert.* failed.*(bytes_at\\(\\) is for|there may be four keys|the first argument must be)([^\"]*).*",
	  "\\1\\2" },
	{ "void function 'pl_probe_\\w+' should not return a value.*",
	  "a probe's body returns nothing; write 'return;'" },
	{ "'(const )?struct pl_(args|tp)__pl_probe_\\d+'", "this probe's args" },
	{ "use of undeclared identifier 'PL_PART_(\\w+)'.*",
	  "stats_get() has count, sum, min, max and avg, and no '\\1'" },
	{ "'(?:const )?(struct|union|enum) pl_program__(\\w+)'", "the program's \\1 \\2" },
	{ "pl_program__", "" },
	{ "'struct pl_fixed__text\\w+'", "'string'" },
	{ "'struct pl_fixed__\\d+'", "'vector'" },
	{ "'struct pl_tp__(\\w+?)__(\\w+)'", "the tracepoint \\1:\\2" },
	{ "^Error.*Unsupport signed division for DAG: .*?, ([^,]+?:\\d+:\\d+).*",
	  "\\1: error: unsupported signed division" },
	/* Before clang 15 this is only a warning, and the field gets the lowest byte of the address. */
	{ "(?:warning|error): incompatible pointer to integer conversion initializing '(?:pl_as_string|char)'.*",
	  "error: " TEXT_FROM_POINTER },
	{ "Looks like the BPF stack limit .*", "the variables here are larger than the BPF stack" },
};

static const struct {
	const char *pattern;
	const char *fix;
} fixes[] = {
	{ "larger than the BPF stack",
	  "a probe has 512 bytes for all its variables. Make them smaller, keep a large one in "
	  "a map, or fill a large event through scratch()" },
	{ "incomplete (definition of )?type '(const )?(struct|union) ",
	  "if this is one of the kernel's types, add #include <vmlinux.h>" },
	{ UNDECLARED_FUNCTION "'f?print[fk]'", "BPF has no C library; print() takes a format as printf() does" },
	{ "built-in function '(mem|str)|" UNDECLARED_FUNCTION "'(mem|str)",
	  "BPF has no C library. <string.h> has what works with a small, constant size; bpf_probe_read_kernel() copies "
	  "any size, and <probelet.h> has strcmp() and glob_match()" },
	{ "built-in function '__\\w+[sd]f", "BPF has no floating point; scale the values and use integers" },
	{ "type name requires a specifier",
	  "each parameter of a probe needs a type, as in (write, int fd); a list of names stands in quotes, as in (\"read, write\")" },
	{ TEXT_FROM_POINTER,
	  "copy the text: take the event from scratch(), fill the field with read_user_str() or read_kernel_str(), and "
	  "send it with submit()" },
	{ "named 'took' in this probe's args", "args->took is for SYSCALL_TIME, KPROBE_TIME and UPROBE_TIME" },
	{ "undeclared identifier '(comm|pid|tid|nsecs|retval|kstack|ustack)'|" UNDECLARED_FUNCTION "'(exit|str)'",
	  "bpftrace's names are written current_comm(), current_pid(), current_tid(), bpf_ktime_get_ns(), args->result, "
	  "kernel_stack(), user_stack() and stop(); str() is not needed" },
	{ "undeclared identifier 'O_[A-Z]+'", "add #include <fcntl.h>" },
	{ UNDECLARED_FUNCTION "'(show|\\w+_by)'",
	  "show() and count_by() are probelet's only in a script that does not declare that name itself" },
	{ "(?<!'took' in )this probe's args",
	  "'probelet list' with the call's name shows its arguments, and a return has 'result'. With a glob or a list, args has only what all matches share" },
	{ "'string'", "the program's string has the members data and length, and show() takes it as it is" },
	{ "'vector'", "the program's vector has elements[i]. Its size is length, or in C++ end - elements" },
	{ "'typeof' to bit-field", "cast a bit-field, as in (int)x.bits" },
	{ "undeclared identifier 'args'",
	  "a probe's body has args->NAME, unless the script has an args of its own anywhere" },
	{ "too many args|defined with too many",
	  "a BPF function takes at most five arguments; make it __always_inline" },
	{ "byte order mark detected", "save the file as UTF-8" },
	{ "'(linux|asm|net|uapi)/.*' file not found",
	  "scripts are compiled without a kernel source tree; #include <vmlinux.h> gives the running kernel's types" },
	{ "unknown target triple|No available targets",
	  "this clang was built without BPF; name another with --clang-path" },
};

/* An error or a warning, with its excerpt and its notes. */
struct message {
	char *place; /* FILE:LINE, or the whole of a first line that has none */
	GString *text;
	bool is_error;
	bool is_reworded;
};

static void message_free(void *data)
{
	struct message *message = data;

	g_free(message->place);
	g_string_free(message->text, true);
	g_free(message);
}

static bool matches(const char *pattern, const char *text)
{
	return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static char *reword(const char *line)
{
	for (size_t i = 0; i < G_N_ELEMENTS(rewordings); i++) {
		g_autoptr(GRegex) regex = g_regex_new(rewordings[i].pattern, G_REGEX_RAW, 0, NULL);

		if (g_regex_match(regex, line, 0, NULL))
			return g_regex_replace(regex, line, -1, 0, rewordings[i].replacement, 0, NULL);
	}
	return NULL;
}

static struct message *message_new(const char *line, bool is_reworded)
{
	g_auto(GStrv) parts = g_regex_split_simple(":\\d+: (?=fatal error|error|warning)", line, G_REGEX_RAW, 0);
	struct message *message = g_new(struct message, 1);

	*message = (struct message){ g_strdup(parts[0]), g_string_new(NULL), !matches("(^|: )warning: ", line),
				     is_reworded };
	return message;
}

static GPtrArray *split_messages(char *text)
{
	GPtrArray *messages = g_ptr_array_new_with_free_func(message_free);
	struct message *current = NULL;
	bool skipping = false;

	for (int count = 0; text && count < MAX_LINES; count++) {
		const char *original = strsep(&text, "\n");
		g_autofree char *reworded = reword(original);
		const char *line = reworded ?: original;

		/* What follows is LLVM's dump of itself. */
		if (g_str_has_prefix(line, "PLEASE submit") ||
		    (current && strstr(line, "error in backend: Cannot select")))
			break;
		if (!*line || matches("^(In file included from |\\d+ (warning|error).* generated|"
				      "fatal error: too many errors|note: \\(skipping)",
				      line))
			continue;
		if (!current || matches("^(\\S.*: )?(fatal error|error|warning): ", line)) {
			g_ptr_array_add(messages, current = message_new(line, reworded));
			skipping = false;
		} else if (matches("^\\S.*: note: ", line)) {
			skipping = matches("^(" PL_HEADER_DIRECTORY "/|<)|'pl_\\w+'|could not determine the original",
					   line);
		}
		if (!skipping)
			g_string_append_printf(current->text, "%s\n", line);
	}
	return messages;
}

static int weight(const struct message *message)
{
	return 2 * message->is_error + message->is_reworded;
}

/* One mistake inside a macro brings several messages about the same line. */
static bool is_best_of_its_line(const GPtrArray *messages, guint index)
{
	const struct message *message = messages->pdata[index];

	for (guint i = 0; i < messages->len; i++) {
		const struct message *other = messages->pdata[i];

		if (!strcmp(other->place, message->place) && weight(other) + (i < index) > weight(message))
			return false;
	}
	return true;
}

char *pl_diagnostics_tidy(GBytes *output)
{
	size_t size;
	const char *data = g_bytes_get_data(output, &size);

	if (!size)
		return g_strdup("");

	g_autofree char *all = g_strndup(data, size);
	g_autoptr(GPtrArray) messages = split_messages(all);
	GString *text = g_string_new(NULL);
	guint shown[2] = { 0 };

	for (guint i = 0; i < messages->len; i++) {
		const struct message *message = messages->pdata[i];

		if (is_best_of_its_line(messages, i) && shown[message->is_error]++ < MAX_MESSAGES)
			g_string_append(text, message->text->str);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(fixes); i++) {
		g_autofree char *pattern = g_strdup_printf("error: .*(%s)", fixes[i].pattern);

		if (matches(pattern, text->str))
			g_string_append_printf(text, "fix: %s\n", fixes[i].fix);
	}
	return g_strchomp(g_string_free(text, false));
}

bool pl_diagnostics_refuse(const char *tidied)
{
	return strstr(tidied, "error: " TEXT_FROM_POINTER) != NULL;
}
