/*
 * libbpf creates a script's maps and relocates its code, but shows the result only to a section's handler, just before
 * the kernel gets it. Ours takes the code there, and leaves a placeholder, a program that does nothing.
 *
 * libbpf.h documents custom handlers, and that one may read the relocated code and replace it. What this file assumes
 * beyond that has a test each in tests/e2e/test_libbpf.py.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#include "base/escape.h"
#include "base/kernel_files.h"
#include "bpf/asm.h"
#include "compile/kernel_types.h"
#include "kernel/memory.h"
#include "kernel/rights.h"
#include "object/import.h"
#include "object/legacy_maps.h"
#include "object/map_memory.h"
#include "object/object.h"
#include "object/map_sizes.h"

#define MAX_COMPLAINT_LINES 3

/* libbpf keeps its handlers and its log function in globals, and gives the latter no argument of ours. */
static GMutex libbpf_lock;
static GString *complaints;
static int lasting_handler;

static int G_GNUC_PRINTF(2, 0) keep_complaint(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level == LIBBPF_WARN)
		g_string_append_vprintf(complaints, format, arguments);
	return 0;
}

static int capture(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
	struct pl_script *script = (struct pl_script *)cookie;
	struct pl_probe *probe = pl_script_probe(script, bpf_program__name(program));
	const struct pl_relocated relocated = {
		.name = bpf_program__name(program),
		.insns = bpf_program__insns(program),
		.count = bpf_program__insn_cnt(program),
		.btf = bpf_object__btf(script->loaded),
		.lines = options->line_info,
		.line_count = options->line_info_cnt,
		.line_size = options->line_info_rec_size,
		.functions = options->func_info,
		.function_count = options->func_info_cnt,
		.function_size = options->func_info_rec_size,
	};

	if (!probe)
		return -ENOEXEC;
	probe->body = pl_script_import(script, &relocated);
	if (!probe->body)
		return -ENOEXEC;
	/* The probes that come from one list of names share a function. */
	for (guint i = 0; i < script->probes->len; i++) {
		struct pl_probe *other = script->probes->pdata[i];

		if (!strcmp(other->function, probe->function))
			other->body = probe->body;
	}
	options->func_info = options->line_info = NULL;
	options->func_info_cnt = options->line_info_cnt = 0;
	return bpf_program__set_insns(program, (struct bpf_insn *)pl_empty_program, G_N_ELEMENTS(pl_empty_program));
}

/* Returns the handler's id. The handler gives the program its type, because changing the type later drops it. */
static int register_handler(const struct pl_probe *probe)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = (long)probe->script, .prog_prepare_load_fn = capture);
	/* libbpf takes a last '+' for a wildcard, so a section that ends in one, as "operator+" does, needs another. */
	const char *wildcard = g_str_has_suffix(probe->object_section, "+") ? "+" : "";
	g_autofree char *pattern = g_strconcat(probe->object_section, wildcard, NULL);

	return libbpf_register_prog_handler(pattern, probe->placeholder_type, 0, &options);
}

/* The probes of one function are the names of a list, or a program's several places. */
static bool is_wanted(const struct pl_script *script, const char *function)
{
	for (guint i = 0; i < script->probes->len; i++) {
		const struct pl_probe *probe = script->probes->pdata[i];

		if (!probe->is_absent && !strcmp(probe->function, function))
			return true;
	}
	return false;
}

/* Sizes the maps, and adds them to the script's, still without descriptors. */
static void list_maps(struct pl_script *script)
{
	struct bpf_map *source;

	bpf_object__for_each_map(source, script->loaded)
	{
		bool has_default_entries = pl_map_set_sizes(script, source);
		const struct pl_map map = {
			.name = g_strdup(bpf_map__name(source)),
			.type = bpf_map__type(source),
			.key_size = bpf_map__key_size(source),
			.value_size = bpf_map__value_size(source),
			.entries = bpf_map__max_entries(source),
			.key_type_id = bpf_map__btf_key_type_id(source),
			.value_type_id = bpf_map__btf_value_type_id(source),
			.is_global_data = bpf_map__is_internal(source),
			.has_default_entries = has_default_entries,
			.fd = -1,
		};

		bpf_map__set_pin_path(source, NULL);
		g_ptr_array_add(script->maps, g_memdup2(&map, sizeof(map)));
	}
}

static void prepare(struct pl_script *script)
{
	struct bpf_map *bss = bpf_object__find_map_by_name(script->loaded, ".bss");
	struct bpf_program *program;

	bpf_object__for_each_program(program, script->loaded)
	{
		bpf_program__set_autoload(program, is_wanted(script, bpf_program__name(program)));
	}
	if (bss && script->bss)
		bpf_map__set_initial_value(bss, script->bss->data, script->bss->len);
	list_maps(script);
}

/* A map that is not preallocated may never fill, so it is left to the kernel. */
static u64 memory_of_maps(const struct bpf_object *object)
{
	struct bpf_map *map;
	u64 bytes = 0;

	bpf_object__for_each_map(map, object)
	{
		if (!(bpf_map__map_flags(map) & BPF_F_NO_PREALLOC))
			bytes += pl_map_memory(bpf_map__type(map), bpf_map__key_size(map), bpf_map__value_size(map),
					       bpf_map__max_entries(map));
	}
	return bytes;
}

/* Returns 0 or an errno. */
static int open_and_load(const char *kernel_types, void *data)
{
	struct pl_script *script = data;
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "script");
	g_autofree int *handlers = g_new(int, script->probes->len);
	int errnum;

	/* Left to find the usual file by itself, libbpf also searches the modules' types. */
	if (strcmp(kernel_types, PL_KERNEL_BTF) != 0)
		options.btf_custom_path = kernel_types;
	/* libbpf 1.1 keeps a freed pointer when its last handler goes, so one stays for good. */
	if (!lasting_handler)
		lasting_handler =
			libbpf_register_prog_handler(PL_SECTION_PREFIX "unused", BPF_PROG_TYPE_UNSPEC, 0, NULL);
	for (guint i = 0; i < script->probes->len; i++)
		handlers[i] = register_handler(script->probes->pdata[i]);
	script->loaded = bpf_object__open_mem(script->object->image, script->object->size, &options);
	errnum = errno;
	if (script->loaded) {
		prepare(script);
		errnum = pl_memory_fits(memory_of_maps(script->loaded)) ? -bpf_object__load(script->loaded) : ENOMEM;
	}
	for (guint i = 0; i < script->probes->len; i++)
		libbpf_unregister_prog_handler(handlers[i]);
	return errnum;
}

static bool check_sizes(const struct pl_script *script, GError **error)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, script->loaded)
	{
		if (!pl_map_check_sizes(script, map, error))
			return false;
	}
	return true;
}

static bool fail_load(const struct pl_script *script, int errnum, const char *log, GError **error)
{
	g_auto(GStrv) lines = g_strsplit(log, "\n", MAX_COMPLAINT_LINES + 1);
	g_autoptr(GString) reasons = g_string_new(NULL);
	g_autofree char *maps = g_strdup_printf("the maps of %s", script->path);

	if (errnum == ENOMEM && script->loaded &&
	    !pl_memory_check(memory_of_maps(script->loaded), maps, "declare them with fewer entries", error))
		return false;
	if (script->loaded && !check_sizes(script, error))
		return false;
	/* libbpf blames these on the limit on locked memory, whatever the cause. */
	if (errnum == EPERM || errnum == ENOSYS || errnum == EMFILE)
		return pl_fail_kernel(error, errnum, "cannot load %s", script->path);
	for (guint i = 0; i < MAX_COMPLAINT_LINES && lines[i] && lines[i + 1]; i++) {
		g_autofree char *line = pl_escaped(lines[i]);

		if (!strstr(line, "failed to load object"))
			g_string_append_printf(reasons, "\n%s", line);
	}
	if (strstr(log, "not found in kernel or module BTF"))
		g_string_append(
			reasons,
			"\nthis kernel lacks that kfunc or variable: declare it __weak, and test it before use");
	return pl_fail(error, PL_ERROR_SCRIPT, "cannot load %s:%s", script->path,
		       reasons->len ? reasons->str : g_strerror(errnum));
}

static bool check_captured(const struct pl_script *script, GError **error)
{
	for (guint i = 0; i < script->probes->len; i++) {
		const struct pl_probe *probe = script->probes->pdata[i];

		if (!probe->body && !probe->is_absent)
			return pl_fail(error, PL_ERROR_UNSUPPORTED,
				       "cannot load %s: libbpf %s did not hand over the code of %s\n"
				       "build the script again, or use a probelet that was tested with this libbpf",
				       script->path, libbpf_version_string(), probe->function);
	}
	return true;
}

static bool take_descriptors(struct pl_script *script, GError **error)
{
	struct bpf_map *source;

	bpf_object__for_each_map(source, script->loaded)
	{
		struct pl_map *map = pl_script_map(script, bpf_map__name(source));

		if (bpf_map__fd(source) < 0) {
			g_ptr_array_remove(script->maps, map);
			continue;
		}
		/* libbpf gives a perf event array its size, and drops the types that the kernel does not take. */
		map->entries = bpf_map__max_entries(source);
		map->key_type_id = bpf_map__btf_key_type_id(source);
		map->value_type_id = bpf_map__btf_value_type_id(source);
		map->fd = fcntl(bpf_map__fd(source), F_DUPFD_CLOEXEC, 0);
		if (map->fd < 0)
			return pl_fail_kernel(error, errno, "cannot load %s", script->path);
	}
	return true;
}

void pl_script_list_maps(struct pl_script *script)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "script");

	g_mutex_lock(&libbpf_lock);

	libbpf_print_fn_t before = libbpf_set_print(NULL);

	script->loaded = bpf_object__open_mem(script->object->image, script->object->size, &options);
	if (script->loaded)
		list_maps(script);
	libbpf_set_print(before);
	g_mutex_unlock(&libbpf_lock);
}

bool pl_script_load(struct pl_script *script, GError **error)
{
	g_autoptr(GString) log = g_string_new(NULL);

	if (!pl_legacy_maps_create(script, error))
		return false;
	g_mutex_lock(&libbpf_lock);
	complaints = log;

	libbpf_print_fn_t before = libbpf_set_print(keep_complaint);
	int errnum = pl_kernel_file_lend(PL_KERNEL_BTF, open_and_load, script);

	libbpf_set_print(before);
	g_mutex_unlock(&libbpf_lock);
	if (errnum < 0)
		return pl_fail_errno(error, errno, "cannot load %s", script->path);
	if (errnum)
		return fail_load(script, errnum, log->str, error);
	if (!check_captured(script, error))
		return false;
	return take_descriptors(script, error);
}

int pl_script_placeholder(const struct pl_script *script, const char *function)
{
	const struct bpf_program *program = bpf_object__find_program_by_name(script->loaded, function);

	return program ? MAX(bpf_program__fd(program), -1) : -1;
}
