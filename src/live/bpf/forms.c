#include "live/bpf/forms.h"

#include "bpf/flatten.h"

static int load_form(const struct pl_linked *linked, struct pl_program program, GError **error)
{
	g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func((GDestroyNotify)pl_asm_free);

	program.maps = linked->maps;
	return pl_program_load(&program, linked->is_lean ? pl_flatten(linked->entry, copies) : linked->entry, error);
}

int pl_linked_load(const struct pl_linked *linked, const struct pl_program *program, GError **error)
{
	int fd = load_form(linked, *program, linked->lean ? NULL : error);

	if (fd >= 0 || !linked->lean)
		return fd;
	/* What the kernel still has against this form is the script's own doing. */
	return load_form(linked->lean, *program, error);
}
