#include "symbols/build_id.h"

#include <elfutils/libdwelf.h>

#include "base/kernel_files.h"
#include "symbols/file.h"

static bool set_id(struct pl_build_id *id, const void *bytes, ssize_t size)
{
	*id = (struct pl_build_id){ 0 };
	if (size <= 0)
		return false;
	/* A recording has room for no more than the start of a longer one. */
	id->size = MIN(size, PL_BUILD_ID_MAX);
	memcpy(id->bytes, bytes, id->size);
	return true;
}

bool pl_build_id_of_elf(Elf *elf, struct pl_build_id *id)
{
	const void *bytes = NULL;
	ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

	return set_id(id, bytes, size);
}

bool pl_build_id_of_file(const char *path, struct pl_build_id *id)
{
	g_auto(pl_elf_file) file = { 0 };

	pl_elf_file_open(&file, path, 0, NULL);
	return pl_build_id_of_elf(file.elf, id);
}

bool pl_build_id_of_kernel(struct pl_build_id *id)
{
	size_t size = 0;
	g_autofree char *notes = pl_kernel_file_read("/sys/kernel/notes", &size);
	Elf64_Nhdr header;

	for (size_t at = 0; at + sizeof(header) <= size;) {
		memcpy(&header, notes + at, sizeof(header));

		size_t name = at + sizeof(header), content = name + PL_ROUND_UP((size_t)header.n_namesz, 4);

		at = content + PL_ROUND_UP((size_t)header.n_descsz, 4);
		if (at <= size && header.n_type == NT_GNU_BUILD_ID && strcmp(notes + name, ELF_NOTE_GNU) == 0)
			return set_id(id, notes + content, header.n_descsz);
	}
	return set_id(id, NULL, 0);
}

bool pl_build_id_equal(const struct pl_build_id *a, const struct pl_build_id *b)
{
	for (size_t i = 0; i < PL_BUILD_ID_MAX; i++)
		if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
			return false;
	return a->size > 0 && b->size > 0;
}

char *pl_build_id_text(const struct pl_build_id *id)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < MIN(id->size, PL_BUILD_ID_MAX); i++)
		g_string_append_printf(text, "%02x", id->bytes[i]);
	return g_string_free(text, false);
}
