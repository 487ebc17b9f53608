#include "compile/clang.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "arch/arch.h"
#include "base/fd.h"
#include "compile/diagnostics.h"
#include "compile/perfconfig.h"
#include "spec/script_path.h"

static const char *const fixed_flags[] = {
	"--target=bpf",
	"-mcpu=v3",
	"-O2",
	"-g",
	"-fdebug-compilation-dir=.",
	"-ffreestanding",
	"-fno-stack-protector",
	"-fno-crash-diagnostics",
	"-fno-color-diagnostics",
	"-ferror-limit=20",
	"-Qunused-arguments",
	"-Werror=implicit-function-declaration",
	"-Wno-unused-value",
	"-Wno-pointer-sign",
	"-D__KERNEL__",
};

static u32 kernel_version_code(void)
{
	struct utsname system;
	u32 code = 0;

	uname(&system);
	char *next = system.release;

	for (int i = 0; i < 3; i++) {
		u64 part = g_ascii_strtoull(next, &next, 10);

		code = code << 8 | MIN(part, 255);
		next += *next == '.';
	}
	return code;
}

static bool add_words(GPtrArray *flags, const char *text, GError **error)
{
	g_auto(GStrv) words = NULL;

	if (!text[strspn(text, " \t")])
		return true;
	if (!g_shell_parse_argv(text, NULL, &words, NULL))
		return pl_fail(error, PL_ERROR_USAGE, "the clang option '%s' has a quote that is not closed", text);
	for (char **word = words; *word; word++)
		g_ptr_array_add(flags, g_strdup(*word));
	return true;
}

static void find_program(struct pl_clang *clang)
{
	struct stat status;

	clang->path = g_find_program_in_path(clang->name);
	if (clang->path && !stat(clang->path, &status))
		clang->identity = g_strdup_printf("%s %jd %jd.%ld", clang->path, (intmax_t)status.st_size,
						  (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
	else
		g_clear_pointer(&clang->path, g_free);
}

bool pl_clang_init(struct pl_clang *clang, const struct pl_compile_options *options, GError **error)
{
	g_autoptr(GHashTable) config = pl_perfconfig_read("llvm", options->notes);
	const char *name = options->clang ?: g_hash_table_lookup(config, "clang-path");

	clang->name = g_strdup(name && *name ? name : "clang");
	find_program(clang);

	clang->flags = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < G_N_ELEMENTS(fixed_flags); i++)
		g_ptr_array_add(clang->flags, g_strdup(fixed_flags[i]));
	g_ptr_array_add(clang->flags, g_strconcat("-D__TARGET_ARCH_", pl_machine.bpf_target, NULL));
	g_ptr_array_add(clang->flags, g_strdup_printf("-D__NR_CPUS__=%ld", sysconf(_SC_NPROCESSORS_CONF)));
	g_ptr_array_add(clang->flags, g_strdup_printf("-DLINUX_VERSION_CODE=%#x", kernel_version_code()));

	guint own_flags = clang->flags->len, given = options->clang_options ? options->clang_options->len : 0;

	if (!given && !add_words(clang->flags, g_hash_table_lookup(config, "clang-opt") ?: "", error))
		return false;
	for (guint i = 0; i < given; i++)
		if (!add_words(clang->flags, options->clang_options->pdata[i], error))
			return false;
	clang->has_user_flags = clang->flags->len > own_flags || g_getenv("CPATH") || g_getenv("C_INCLUDE_PATH");
	return true;
}

void pl_clang_clear(struct pl_clang *clang)
{
	g_free(clang->name);
	g_free(clang->path);
	g_free(clang->identity);
	g_clear_pointer(&clang->flags, g_ptr_array_unref);
}

/* Returns the wait status, or -1. GLib's spawning would need every inherited descriptor twice. */
static int spawn_and_wait(char **argv, const GArray *inherited, int output, int messages, GError **error)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t child;
	int status;

	posix_spawn_file_actions_init(&actions);
	for (guint i = 0; i < inherited->len; i++) {
		int fd = g_array_index(inherited, int, i);

		posix_spawn_file_actions_adddup2(&actions, fd, fd);
	}
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

	int failure = posix_spawn(&child, argv[0], &actions, &attributes, argv, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	if (!failure && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child)
		return status;
	pl_fail_errno(error, failure ?: errno, "cannot run %s", argv[0]);
	return -1;
}

static GBytes *contents_of(int fd, GError **error)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, error);

	return file ? g_mapped_file_get_bytes(file) : NULL;
}

static bool check_status(const struct pl_clang *clang, int status, const char *source, const char *said, GError **error)
{
	if (WIFSIGNALED(status))
		return pl_fail(error, PL_ERROR_SCRIPT, "%s was ended by a signal (%s) while it compiled %s",
			       clang->path, g_strsignal(WTERMSIG(status)), source);
	if (status && !*said)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s failed on %s with status %d and no message; is it a clang?",
			       clang->path, source, WEXITSTATUS(status));
	if (status || pl_diagnostics_refuse(said))
		return pl_fail(error, PL_ERROR_SCRIPT, "%s does not compile:\n%s", source, said);
	return true;
}

static void add_source(GPtrArray *argv, const struct pl_headers *headers, const char *source)
{
	if (g_str_has_suffix(source, ".ll")) {
		g_ptr_array_add(argv, g_strdup("-xir"));
		g_ptr_array_add(argv, g_strdup_printf("/proc/self/fd/%d",
						      GPOINTER_TO_INT(g_hash_table_lookup(headers->files, source))));
		return;
	}
	if (!strcmp(source, PL_TEXT_PATH))
		g_ptr_array_add(argv, g_strdup("-iquote."));
	/* Clang looks for its input on the disk only, and for what is included in the overlay too. */
	if (g_hash_table_contains(headers->files, source)) {
		g_ptr_array_add(argv, g_strconcat("-include", source, NULL));
		source = "/dev/null";
	}
	g_ptr_array_add(argv, g_strdup("-xc"));
	/* It would take a name that starts with one of these for options. */
	g_ptr_array_add(argv, g_strconcat(strchr("-@", *source) ? "./" : "", source, NULL));
}

GBytes *pl_clang_run(const struct pl_clang *clang, struct pl_headers *headers, const char *const *step,
		     const char *source, char **warnings, GError **error)
{
	const char *title = strcmp(source, PL_TEXT_PATH) != 0 ? source : "the " PL_UNNAMED_SCRIPT;

	if (!clang->path) {
		pl_fail(error, PL_ERROR_UNSUPPORTED,
			"compiling %s needs clang 14 or newer, and there is no program '%s'\n"
			"install it ('apt install clang'), name it with --clang-path, or run an object that "
			"'probelet build' made elsewhere",
			title, clang->name);
		return NULL;
	}

	g_autoptr(GPtrArray) argv = g_ptr_array_new_null_terminated(0, g_free, true);
	g_autoptr(GArray) inherited = g_array_new(false, false, sizeof(int));

	g_ptr_array_add(argv, g_strdup(clang->path));
	for (; *step; step++)
		g_ptr_array_add(argv, g_strdup(*step));
	if (!pl_headers_expose(headers, argv, inherited, error))
		return NULL;
	for (guint i = 0; i < clang->flags->len; i++)
		g_ptr_array_add(argv, g_strdup(clang->flags->pdata[i]));
	g_ptr_array_add(argv, g_strdup("-o-"));
	add_source(argv, headers, source);

	pl_autofd int output = pl_memory_file("", error);
	pl_autofd int messages = output < 0 ? -1 : pl_memory_file("", error);
	int status = messages < 0 ? -1 : spawn_and_wait((char **)argv->pdata, inherited, output, messages, error);
	g_autoptr(GBytes) raw = status < 0 ? NULL : contents_of(messages, error);

	if (!raw)
		return NULL;
	g_free(*warnings);
	*warnings = pl_diagnostics_tidy(raw);
	return check_status(clang, status, title, *warnings, error) ? contents_of(output, error) : NULL;
}
