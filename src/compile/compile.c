#include "compile/compile.h"

#include <elf.h>
#include <errno.h>
#include <sys/stat.h>
#include <fcntl.h>

#include "base/cache.h"
#include "base/embedded.h"
#include "compile/passes.h"
#include "compile/toolbox.h"
#include "kernel/tracefs.h"
#include "spec/script_path.h"
#include "base/fd.h"

#define MAX_FILE_MIB 64
#define UTF8_MARK "\xef\xbb\xbf"

static GBytes *read_file(const char *path, GError **error)
{
	struct stat status;
	char *data;
	size_t size;

	if (stat(path, &status))
		pl_fail(error, PL_ERROR_SCRIPT, "cannot read %s: %s", path, g_strerror(errno));
	else if (!S_ISREG(status.st_mode))
		pl_fail(error, PL_ERROR_SCRIPT, "%s is %s", path,
			S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
	else if (status.st_size > MAX_FILE_MIB << 20)
		pl_fail(error, PL_ERROR_SCRIPT, "%s is too large for a script: the limit is %d MiB", path,
			MAX_FILE_MIB);
	else if (!g_file_get_contents(path, &data, &size, NULL))
		pl_fail(error, PL_ERROR_SCRIPT, "cannot read %s: %s", path, g_strerror(errno));
	else
		return g_bytes_new_take(data, size);
	return NULL;
}

static bool is_elf(GBytes *file)
{
	return g_bytes_get_size(file) >= sizeof(Elf64_Ehdr) && !memcmp(g_bytes_get_data(file, NULL), ELFMAG, SELFMAG);
}

static bool is_bpf_object(GBytes *file)
{
	return is_elf(file) && ((const Elf64_Ehdr *)g_bytes_get_data(file, NULL))->e_machine == EM_BPF;
}

/* NULL unless @path is under PL_VIRTUAL_ROOT, and the binary carries that file. */
static GBytes *carried_file(const char *path)
{
	if (!g_str_has_prefix(path, PL_VIRTUAL_ROOT "/"))
		return NULL;

	const struct pl_embedded *file = pl_embedded_find(path + strlen(PL_VIRTUAL_ROOT "/"));

	return file ? g_bytes_new_static(file->data, file->size) : NULL;
}

static const char *why_not_bpf(GBytes *object)
{
	if (is_elf(object))
		return "it was compiled for another machine";
	return g_bytes_get_size(object) ? "it is not an ELF file" : "it is empty";
}

static GBytes *read_object(const char *path, GError **error)
{
	g_autoptr(GBytes) object = carried_file(path) ?: read_file(path, error);

	if (!object || is_bpf_object(object))
		return g_steal_pointer(&object);
	pl_fail(error, PL_ERROR_SCRIPT, "%s is not a BPF object: %s\n'probelet build SCRIPT.c -o FILE.o' makes one",
		path, why_not_bpf(object));
	return NULL;
}

static void add_to_key(GChecksum *key, const char *text)
{
	g_checksum_update(key, (const u8 *)text, (gssize)strlen(text) + 1);
}

static char *cache_key(const struct pl_compilation *build)
{
	g_autoptr(GChecksum) key = g_checksum_new(G_CHECKSUM_SHA256);

	add_to_key(key, PL_VERSION PL_COMPILED_TYPE);
	add_to_key(key, pl_embedded_headers_digest);
	add_to_key(key, build->path);
	add_to_key(key, build->source);
	add_to_key(key, g_getenv("CPATH") ?: "");
	add_to_key(key, g_getenv("C_INCLUDE_PATH") ?: "");
	for (guint i = 0; i < build->clang->flags->len; i++)
		add_to_key(key, build->clang->flags->pdata[i]);
	return g_strdup(g_checksum_get_string(key));
}

static GBytes *load_cached(const struct pl_compilation *build, const char *key, struct pl_notes *notes)
{
	g_autoptr(GBytes) entry = pl_cache_load(key);

	if (!entry)
		return NULL;

	g_autoptr(GVariant) built = g_variant_new_from_bytes(G_VARIANT_TYPE(PL_COMPILED_TYPE), entry, false);

	return pl_compilation_is_current(build, built) ? pl_compiled_object(built, notes) : NULL;
}

static GBytes *build_and_cache(const struct pl_compilation *build, const char *key, struct pl_notes *notes,
			       GError **error)
{
	g_autoptr(GVariant) built = pl_compilation_run(build, error);

	if (!built)
		return NULL;

	g_autoptr(GBytes) object = pl_compiled_object(built, notes);
	g_autoptr(GBytes) entry = g_variant_get_data_as_bytes(built);
	g_autoptr(GError) uncached = NULL;

	if (!is_bpf_object(object)) {
		pl_fail(error, PL_ERROR_SCRIPT,
			"%s did not make a BPF object of %s; check --clang-path and --clang-opt", build->clang->path,
			build->path);
		return NULL;
	}
	/* A file may have been edited while clang ran. */
	if (pl_compilation_is_current(build, built) && !pl_cache_store(key, entry, &uncached))
		pl_note(notes, "compiled scripts are not cached: %s\nXDG_CACHE_HOME names another folder",
			uncached->message);
	return g_steal_pointer(&object);
}

static GBytes *compile(const char *path, const char *source, const struct pl_compile_options *options, GError **error)
{
	g_auto(pl_clang) clang = { 0 };

	if (!pl_clang_init(&clang, options, error))
		return NULL;

	g_autoptr(pl_tracefs) own_tracefs = options->tracefs ? NULL : pl_tracefs_new();
	struct pl_compilation build = { path, source, &clang, options->tracefs ?: own_tracefs, options->pid };
	g_autofree char *key = cache_key(&build);

	return load_cached(&build, key, options->notes) ?: build_and_cache(&build, key, options->notes, error);
}

/* The build has compiled the toolbox. Whoever chooses a clang or its options wants it compiled anew. */
static GBytes *toolbox_object(const char *name, const struct pl_compile_options *options, GError **error)
{
	const char *source = pl_builtin_source(name, error);
	g_autofree char *source_path = g_strdup_printf(PL_EXAMPLE_DIRECTORY "/%s.c", name);
	g_autofree char *object_path = g_strdup_printf(PL_EXAMPLE_DIRECTORY "/%s.o", name);
	bool has_clang_options = options->clang_options && options->clang_options->len;

	if (!source)
		return NULL;
	if (options->clang || has_clang_options)
		return compile(source_path, source, options, error);
	return read_object(object_path, error);
}

static GBytes *compile_text(const char *text, const struct pl_compile_options *options, GError **error)
{
	/* Clang skips a byte order mark only at the very start. */
	g_autofree char *source =
		g_strconcat(PL_TEXT_START, text + (g_str_has_prefix(text, UTF8_MARK) ? strlen(UTF8_MARK) : 0), NULL);

	return compile(PL_TEXT_PATH, source, options, error);
}

static GString *read_stream(const char *path, GError **error)
{
	pl_autofd int fd =
		strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	g_autoptr(GString) text = g_string_new(NULL);
	char block[4096];
	ssize_t size = -1;

	while (fd >= 0 && text->len <= MAX_FILE_MIB << 20 &&
	       (size = TEMP_FAILURE_RETRY(read(fd, block, sizeof(block)))) > 0)
		g_string_append_len(text, block, size);
	if (size < 0)
		pl_fail(error, PL_ERROR_SCRIPT, "cannot read the script from %s: %s", path, g_strerror(errno));
	else if (size > 0)
		pl_fail(error, PL_ERROR_SCRIPT, "the script is too large: the limit is %d MiB", MAX_FILE_MIB);
	else if (!text->len)
		pl_fail(error, PL_ERROR_SCRIPT, "the script from %s is empty",
			strcmp(path, "-") != 0 ? path : "standard input");
	else
		return g_steal_pointer(&text);
	return NULL;
}

static GBytes *compile_stream(const char *path, const struct pl_compile_options *options, GError **error)
{
	g_autoptr(GString) text = read_stream(path, error);
	g_autoptr(GBytes) bytes = text ? g_bytes_new(text->str, text->len) : NULL;

	if (!bytes || is_bpf_object(bytes))
		return g_steal_pointer(&bytes);
	if (strlen(text->str) == text->len)
		return compile_text(text->str, options, error);
	pl_fail(error, PL_ERROR_SCRIPT, "the script has NUL bytes, and is no BPF object; save it as UTF-8");
	return NULL;
}

/* A name of the toolbox keeps its meaning, whatever lies in the folder. */
static bool is_named_pipe(const char *path)
{
	struct stat status;

	return !pl_script_is_builtin(path) && !stat(path, &status) && S_ISFIFO(status.st_mode);
}

GBytes *pl_script_compile(const char *path, const struct pl_compile_options *options, GError **error)
{
	if (pl_script_is_text(path))
		return compile_text(path, options, error);
	if (pl_script_is_stream(path) || is_named_pipe(path))
		return compile_stream(path, options, error);
	if (pl_script_is_object(path))
		return read_object(path, error);
	if (pl_script_is_source(path)) {
		g_autoptr(GBytes) source = read_file(path, error);

		if (source && is_elf(source))
			pl_fail(error, PL_ERROR_SCRIPT, "%s is already compiled; give it a name that ends in .o", path);
		else if (source && !g_bytes_get_size(source))
			pl_fail(error, PL_ERROR_SCRIPT, "%s is empty", path);
		else if (source)
			return compile(path, g_bytes_get_data(source, NULL), options, error);
		return NULL;
	}
	if (strpbrk(path, "./")) {
		if (pl_builtin_check_not_a_tool(path, error))
			pl_fail(error, PL_ERROR_USAGE, "%s is not a script: the name of one ends in .c, .o or .obj",
				path);
		return NULL;
	}
	return toolbox_object(path, options, error);
}
