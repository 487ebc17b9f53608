#include "bpf/program.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/escape.h"
#include "base/fd.h"
#include "bpf/explain.h"
#include "bpf/listing.h"
#include "kernel/rights.h"

#define FIRST_LOG_SIZE (1 << 20)
#define MAX_LOG_SIZE (1 << 29)
#define LOG_GROWTH 512
#define KERNEL_NAME "probelet"
/* As struct bpf_line_info packs them. */
#define COLUMN_BITS 10

/* What the verifier needs to accept callbacks, and to quote the source in its log. */
struct description {
	struct btf *btf;
	GArray *functions; /* struct bpf_func_info */
	GArray *lines;	   /* struct bpf_line_info */
};

static void clear_description(struct description *description)
{
	btf__free(description->btf);
	g_array_unref(description->functions);
	g_array_unref(description->lines);
}

static void describe_line(struct description *description, u32 insn, const struct pl_line *line)
{
	static const struct pl_line generated = { .file = KERNEL_NAME, .text = "" };
	const struct pl_line *shown = line ?: &generated;
	struct bpf_line_info info = { insn, btf__add_str(description->btf, shown->file),
				      btf__add_str(description->btf, shown->text),
				      shown->number << COLUMN_BITS | shown->column };

	g_array_append_val(description->lines, info);
}

/* The function's type in @btf. @first_ids has the id that the first type of each script has got there. */
static int add_global(struct btf *btf, GHashTable *first_ids, const struct pl_global *global)
{
	int first = GPOINTER_TO_INT(g_hash_table_lookup(first_ids, global->btf)) ?: btf__add_btf(btf, global->btf);

	g_hash_table_insert(first_ids, (void *)global->btf, GINT_TO_POINTER(first));
	return first < 0 ? 0 : first + (int)global->type_id - 1;
}

static struct description describe(const struct pl_image *image, bool with_globals)
{
	g_autoptr(GHashTable) first_ids = g_hash_table_new(NULL, NULL);
	struct description description = { btf__new_empty(), g_array_new(false, false, sizeof(struct bpf_func_info)),
					   g_array_new(false, false, sizeof(struct bpf_line_info)) };
	int prototype = btf__add_func_proto(description.btf, btf__add_int(description.btf, "long", 8, BTF_INT_SIGNED));
	int function = btf__add_func(description.btf, KERNEL_NAME, BTF_FUNC_STATIC, prototype);

	u32 next_function = 0;

	for (u32 i = 0; i < image->insns->len; i++) {
		const struct pl_line *line = image->lines->pdata[i];
		/* The second half of a 64-bit load has the code 0, and may have no line of its own. */
		bool is_second_half = g_array_index(image->insns, struct bpf_insn, i).code == 0;

		if (next_function < image->starts->len && g_array_index(image->starts, u32, next_function) == i) {
			const struct pl_asm *code = image->functions->pdata[next_function];
			struct bpf_func_info info = { i, function };

			if (with_globals && code->global.btf)
				info.type_id = add_global(description.btf, first_ids, &code->global);
			g_array_append_val(description.functions, info);
			describe_line(&description, i, line);
			next_function++;
		} else if (line != image->lines->pdata[i - 1] && !is_second_half) {
			describe_line(&description, i, line);
		}
	}
	return description;
}

/* @description and @log may be NULL. Returns the descriptor, or a negative errno. */
static int try_load(const struct pl_program *program, const struct pl_image *image,
		    const struct description *description, char *log, size_t log_size)
{
	const struct pl_program_attr *attr = &program->attr;
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attr->attach_type, .prog_flags = attr->flags,
		    .attach_btf_id = attr->attach_btf_id, .attach_btf_obj_fd = attr->attach_btf_fd,
		    .log_level = log ? 1 : 0, .log_buf = log, .log_size = log_size);

	if (description) {
		options.prog_btf_fd = btf__fd(description->btf);
		options.func_info = description->functions->data;
		options.func_info_cnt = description->functions->len;
		options.func_info_rec_size = sizeof(struct bpf_func_info);
		options.line_info = description->lines->data;
		options.line_info_cnt = description->lines->len;
		options.line_info_rec_size = sizeof(struct bpf_line_info);
	}
	return bpf_prog_load(attr->type, KERNEL_NAME, program->licence, (struct bpf_insn *)image->insns->data,
			     image->insns->len, &options);
}

/* Kernels before 6.4 keep the start of a log that does not fit, and the cause is at its end. */
static char *log_of(const struct pl_program *program, const struct pl_image *image,
		    const struct description *description)
{
	for (size_t size = FIRST_LOG_SIZE;; size *= LOG_GROWTH) {
		char *log = g_malloc0(size);
		int fd = try_load(program, image, description, log, size);

		if (fd >= 0)
			close(fd);
		/* Each try at a runaway loop takes seconds. */
		if (fd != -ENOSPC || size >= MAX_LOG_SIZE || (!program->verbose && strstr(log, "\nprocessed ")))
			return log;
		g_free(log);
	}
}

static void fail_rejected(const struct pl_program *program, const struct pl_image *image, const char *log,
			  GError **error)
{
	g_autofree char *explanation = pl_explain_rejection(log, image, program->name, program->attr.type);
	g_auto(pl_buffer) text = { 0 };

	if (program->verbose)
		pl_put_lines(&text, log, strlen(log));
	pl_put_text(&text, explanation);
	pl_fail(error, PL_ERROR_SCRIPT, "%.*s", (int)text.length, text.data);
}

struct pl_private_map *pl_private_map_new(const char *name, const char *purpose)
{
	struct pl_private_map *map = g_new(struct pl_private_map, 1);

	*map = (struct pl_private_map){ .name = name, .purpose = purpose, .fd = -1 };
	return map;
}

void pl_private_map_free(struct pl_private_map *map)
{
	pl_close(&map->fd);
	g_free(map->contents);
	g_free(map);
}

static bool create_map(struct pl_private_map *map, GError **error)
{
	const u32 key = 0;

	if (map->fd >= 0)
		return true;
	map->fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, map->name, sizeof(key), map->size, 1, NULL);
	if (map->fd < 0 || (map->contents && bpf_map_update_elem(map->fd, &key, map->contents, BPF_ANY)))
		return pl_fail_kernel(error, errno, "cannot create %s", map->purpose);
	return true;
}

/* Returns the descriptor, or a negative errno. */
static int load_described(const struct pl_program *program, const struct pl_image *image,
			  const struct description *description)
{
	u32 size;
	const void *types = btf__raw_data(description->btf, &size);
	int fd = bpf_btf_load(types, size, NULL);

	btf__set_fd(description->btf, fd);
	return fd < 0 ? fd : try_load(program, image, description, NULL, 0);
}

static bool has_global_function(const struct pl_image *image)
{
	for (guint i = 0; i < image->functions->len; i++)
		if (((const struct pl_asm *)image->functions->pdata[i])->global.btf)
			return true;
	return false;
}

static int load_with_globals(const struct pl_program *program, const struct pl_image *image)
{
	__attribute__((cleanup(clear_description))) struct description description = describe(image, true);

	return load_described(program, image, &description);
}

int pl_program_load(const struct pl_program *program, const struct pl_asm *entry, GError **error)
{
	for (guint i = 0; program->maps && i < program->maps->len; i++)
		if (!create_map(program->maps->pdata[i], error))
			return -1;

	g_autoptr(pl_image) image = pl_asm_assemble(entry, error);

	if (!image)
		return -1;
	if (program->listing) {
		g_autofree char *listing = pl_listing_of(image);

		pl_note(program->listing, "the program for %s has %u instructions:\n%s", program->name,
			image->insns->len, listing);
	}

	int fd = has_global_function(image) ? load_with_globals(program, image) : -1;

	if (fd >= 0)
		return fd;

	/* A static function is verified at each call. That takes longer, but asks nothing of its arguments' types. */
	__attribute__((cleanup(clear_description))) struct description description = describe(image, false);

	fd = load_described(program, image, &description);
	if (fd >= 0 || !error)
		return MAX(fd, -1);

	g_autofree char *log =
		btf__fd(description.btf) >= 0 && fd != -EMFILE ? log_of(program, image, &description) : NULL;

	if (log && *log && !g_str_has_prefix(log, "processed "))
		fail_rejected(program, image, log, error);
	else
		pl_fail_kernel(error, -fd, "the kernel refuses the program for %s", program->name);
	return -1;
}

int pl_program_try(const struct pl_program_attr *attr, const struct pl_asm *entry)
{
	const struct pl_program program = { .licence = PL_OWN_LICENCE, .attr = *attr };
	g_autoptr(pl_asm) empty = pl_asm_new("empty");

	pl_asm_return(empty, 0);

	g_autoptr(pl_image) image = pl_asm_assemble(entry ?: empty, NULL);
	int fd = try_load(&program, image, NULL, NULL, 0);

	return MAX(fd, -1);
}

u64 pl_program_misses(int fd)
{
	struct bpf_prog_info info = { 0 };
	u32 size = sizeof(info);

	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &size))
		return 0;
	return info.recursion_misses;
}
