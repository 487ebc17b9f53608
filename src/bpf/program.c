#include "bpf/program.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/escape.h"
#include "kernel/rights.h"
#include "bpf/explain.h"

#define FIRST_LOG_SIZE (1 << 20)
#define MAX_LOG_SIZE (1 << 29)
#define KERNEL_NAME "probelet"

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
				      shown->number << 10 | shown->column };

	g_array_append_val(description->lines, info);
}

static struct description describe(const struct pl_image *image)
{
	struct description description = { btf__new_empty(), g_array_new(false, false, sizeof(struct bpf_func_info)),
					   g_array_new(false, false, sizeof(struct bpf_line_info)) };
	int prototype = btf__add_func_proto(description.btf, btf__add_int(description.btf, "long", 8, BTF_INT_SIGNED));
	int function = btf__add_func(description.btf, KERNEL_NAME, BTF_FUNC_STATIC, prototype);

	for (u32 i = 0, next = 0; i < image->insns->len; i++) {
		bool starts = next < image->starts->len && g_array_index(image->starts, u32, next) == i;

		if (starts)
			g_array_append_val(description.functions, ((struct bpf_func_info){ i, function }));
		if (starts || (image->lines->pdata[i] != image->lines->pdata[i - 1] &&
			       g_array_index(image->insns, struct bpf_insn, i).code))
			describe_line(&description, i, image->lines->pdata[i]);
		next += starts;
	}
	return description;
}

static int try_load(const struct pl_program *program, const struct pl_image *image,
		    const struct description *description, char *log, size_t log_size)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = program->attach_type,
		    .prog_flags = program->flags, .attach_btf_id = program->attach_btf_id,
		    .attach_btf_obj_fd = program->attach_btf_fd, .prog_btf_fd = btf__fd(description->btf),
		    .func_info = description->functions->data, .func_info_cnt = description->functions->len,
		    .func_info_rec_size = sizeof(struct bpf_func_info), .line_info = description->lines->data,
		    .line_info_cnt = description->lines->len, .line_info_rec_size = sizeof(struct bpf_line_info),
		    .log_level = !!log, .log_buf = log, .log_size = log_size);

	return bpf_prog_load(program->type, KERNEL_NAME, program->licence, (struct bpf_insn *)image->insns->data,
			     image->insns->len, &options);
}

/* Kernels before 6.4 keep the start of a log that does not fit, and the cause is at its end. */
static char *log_of(const struct pl_program *program, const struct pl_image *image,
		    const struct description *description)
{
	for (size_t size = FIRST_LOG_SIZE;; size *= 512) {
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
	g_autofree char *explanation = pl_explain_rejection(log, image, program->name, program->type);
	g_auto(pl_buffer) text = { 0 };

	if (program->verbose)
		pl_put_lines(&text, log, strlen(log));
	pl_put_text(&text, explanation);
	pl_fail(error, PL_ERROR_SCRIPT, "%.*s", (int)text.length, text.data);
}

int pl_program_load(const struct pl_program *program, const struct pl_asm *entry, GError **error)
{
	g_autoptr(pl_image) image = pl_asm_assemble(entry, error);

	if (!image)
		return -1;

	__attribute__((cleanup(clear_description))) struct description description = describe(image);
	u32 size;
	const void *types = btf__raw_data(description.btf, &size);
	int fd = bpf_btf_load(types, size, NULL);

	btf__set_fd(description.btf, fd);
	if (fd >= 0)
		fd = try_load(program, image, &description, NULL, 0);
	if (fd >= 0)
		return fd;

	g_autofree char *log =
		btf__fd(description.btf) >= 0 && fd != -EMFILE ? log_of(program, image, &description) : NULL;

	if (log && *log && !g_str_has_prefix(log, "processed "))
		fail_rejected(program, image, log, error);
	else
		pl_fail_kernel(error, -fd, "the kernel refuses the program for %s", program->name);
	return -1;
}

u64 pl_program_misses(int fd)
{
	struct bpf_prog_info info = { 0 };
	u32 size = sizeof(info);

	return fd >= 0 && !bpf_obj_get_info_by_fd(fd, &info, &size) ? info.recursion_misses : 0;
}
