#include "symbols/binary.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "arch/arch.h"
#include "base/fd.h"
#include "symbols/debug_file.h"
#include "symbols/elf_symbols.h"
#include "symbols/go_table.h"
#include "symbols/lines.h"
#include "symbols/mini_debug.h"

#define MAX_CACHED_FRAMES 8192

struct pl_binary {
	char *path;
	pid_t pid;
	struct pl_elf_file file;
	void *image; /* the vDSO's bytes */
	struct pl_build_id build_id;
	GArray *segments; /* GElf_Phdr */

	/* Each of the rest is read when first needed. */
	bool may_fetch;
	bool sought_debug_file, sought_dwarf, sought_go_table;
	struct pl_elf_file debug_file;
	struct pl_symbol_table *symbols;
	GMappedFile *contents;
	struct pl_go_table *go_table;
	Dwarf *dwarf;
	struct pl_lines *lines;
	Dwarf_CFI *eh_frame, *debug_frame;
	GHashTable *frames; /* address to Dwarf_Frame, or to NULL */
};

static struct pl_binary *binary_new(struct pl_elf_file file, const char *path, pid_t pid)
{
	struct pl_binary *binary = g_new0(struct pl_binary, 1);
	GElf_Phdr segment;

	binary->path = g_strdup(path);
	binary->pid = pid;
	binary->file = file;
	pl_build_id_of_elf(file.elf, &binary->build_id);
	binary->segments = g_array_new(false, false, sizeof(segment));
	for (int i = 0; gelf_getphdr(file.elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			g_array_append_val(binary->segments, segment);
	return binary;
}

struct pl_binary *pl_binary_open(const char *path, pid_t pid, GError **error)
{
	struct pl_elf_file file;

	return pl_elf_file_open(&file, path, pid, error) ? binary_new(file, path, pid) : NULL;
}

struct pl_binary *pl_binary_open_through(const char *stand_in, const char *path, pid_t pid, GError **error)
{
	struct pl_elf_file file;

	return pl_elf_file_open(&file, stand_in, 0, error) ? binary_new(file, path, pid) : NULL;
}

struct pl_binary *pl_binary_reopen(const struct pl_binary *binary)
{
	struct pl_elf_file file = { .fd = fcntl(binary->file.fd, F_DUPFD_CLOEXEC, 0) };

	file.elf = elf_begin(file.fd, ELF_C_READ, NULL);
	if (file.elf)
		return binary_new(file, binary->path, binary->pid);
	pl_close(&file.fd);
	return NULL;
}

struct pl_binary *pl_binary_open_vdso(void)
{
	const Elf64_Ehdr *header = GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));

	if (!header)
		return NULL;
	elf_version(EV_CURRENT);

	/* The section headers come last. */
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	void *image = g_memdup2(header, size);
	struct pl_binary *binary = binary_new((struct pl_elf_file){ -1, elf_memory(image, size) }, "[vdso]", 0);

	binary->image = image;
	return binary;
}

void pl_binary_free(struct pl_binary *binary)
{
	if (!binary)
		return;
	g_clear_pointer(&binary->frames, g_hash_table_unref);
	g_clear_pointer(&binary->contents, g_mapped_file_unref);
	pl_go_table_free(binary->go_table);
	pl_lines_free(binary->lines);
	dwarf_cfi_end(binary->eh_frame);
	dwarf_end(binary->dwarf);
	pl_symbol_table_free(binary->symbols);
	pl_elf_file_close(&binary->debug_file);
	pl_elf_file_close(&binary->file);
	g_array_unref(binary->segments);
	g_free(binary->image);
	g_free(binary->path);
	g_free(binary);
}

const char *pl_binary_path(const struct pl_binary *binary)
{
	return binary->path;
}

int pl_binary_fd(const struct pl_binary *binary)
{
	return binary->file.fd;
}

Elf *pl_binary_elf(const struct pl_binary *binary)
{
	return binary->file.elf;
}

const struct pl_build_id *pl_binary_build_id(const struct pl_binary *binary)
{
	return &binary->build_id;
}

bool pl_binary_is_native(const struct pl_binary *binary)
{
	GElf_Ehdr header;

	return gelf_getehdr(binary->file.elf, &header) && header.e_machine == pl_machine.elf_machine &&
	       header.e_ident[EI_CLASS] == ELFCLASS64;
}

bool pl_binary_is_go(const struct pl_binary *binary)
{
	Elf *elf = binary->file.elf;

	return pl_elf_section(elf, ".go.buildinfo") || pl_elf_section(elf, ".note.go.buildid") ||
	       pl_elf_section(elf, ".gopclntab");
}

/* The file itself or its debug file, whichever has the section @name; NULL when neither does. */
static Elf *elf_with(struct pl_binary *binary, const char *name)
{
	if (pl_elf_section(binary->file.elf, name))
		return binary->file.elf;
	if (!binary->sought_debug_file &&
	    !pl_debug_file_open(&binary->debug_file, binary->file.elf, binary->path, binary->pid) && binary->may_fetch)
		pl_debug_file_fetch(&binary->debug_file, &binary->build_id);
	binary->sought_debug_file = true;
	return pl_elf_section(binary->debug_file.elf, name) ? binary->debug_file.elf : NULL;
}

const struct pl_go_table *pl_binary_go_table(struct pl_binary *binary)
{
	if (!binary->sought_go_table)
		binary->go_table = pl_go_table_read(binary->file.elf);
	binary->sought_go_table = true;
	return binary->go_table;
}

static void add_stripped_symbols(struct pl_binary *binary, Elf *elf)
{
	struct pl_go_table *go_table = pl_go_table_read(elf);

	pl_add_elf_symbols(binary->symbols, elf, ".dynsym");
	pl_add_mini_debug_symbols(binary->symbols, elf);
	if (binary->image)
		pl_add_vdso_symbols(binary->symbols, elf);
	if (go_table)
		pl_go_table_add_symbols(go_table, binary->symbols);
	pl_go_table_free(go_table);
}

struct pl_symbol_table *pl_binary_symbols(struct pl_binary *binary)
{
	if (binary->symbols)
		return binary->symbols;
	binary->symbols = pl_symbol_table_new();

	bool in_debug_file = elf_with(binary, ".symtab") != binary->file.elf;
	/* libelf keeps all that it has read, so the symbols are copied through a handle that is then dropped. */
	g_auto(pl_elf_file) own = { .fd = -1,
				    .elf = binary->image ? NULL : elf_begin(binary->file.fd, ELF_C_READ, NULL) };
	Elf *elf = own.elf ?: binary->file.elf;

	if (!pl_add_elf_symbols(binary->symbols, in_debug_file ? binary->debug_file.elf : elf, ".symtab"))
		add_stripped_symbols(binary, elf);
	pl_add_plt_symbols(binary->symbols, elf);
	pl_symbol_table_seal(binary->symbols);
	return binary->symbols;
}

bool pl_binary_thread_variable(struct pl_binary *binary, const char *name, u64 *offset)
{
	return pl_find_thread_variable(elf_with(binary, ".symtab"), ".symtab", name, offset) ||
	       pl_find_thread_variable(binary->file.elf, ".dynsym", name, offset);
}

Dwarf *pl_binary_dwarf(struct pl_binary *binary)
{
	if (!binary->sought_dwarf)
		binary->dwarf = dwarf_begin_elf(elf_with(binary, ".debug_info") ?: elf_with(binary, ".zdebug_info"),
						DWARF_C_READ, NULL);
	binary->sought_dwarf = true;
	return binary->dwarf;
}

const struct pl_source_place *pl_binary_lines_at(struct pl_binary *binary, u64 address)
{
	if (!binary->lines)
		binary->lines = pl_lines_new(pl_binary_dwarf(binary));
	return pl_lines_at(binary->lines, address);
}

static void load_frames(struct pl_binary *binary, bool from_debug_frame)
{
	if (binary->frames)
		return;
	binary->frames = g_hash_table_new_full(NULL, NULL, NULL, free);
	binary->eh_frame = dwarf_getcfi_elf(binary->file.elf);
	/* Opening the debug information is slow, and most files have no use for it here. */
	if (from_debug_frame && (elf_with(binary, ".debug_frame") || elf_with(binary, ".zdebug_frame")))
		binary->debug_frame = dwarf_getcfi(pl_binary_dwarf(binary));
}

Dwarf_Frame *pl_binary_frame(struct pl_binary *binary, u64 address)
{
	Dwarf_Frame *frame = NULL;

	load_frames(binary, true);
	if (g_hash_table_lookup_extended(binary->frames, GSIZE_TO_POINTER(address), NULL, (void **)&frame))
		return frame;
	if (dwarf_cfi_addrframe(binary->eh_frame, address, &frame) != 0 &&
	    dwarf_cfi_addrframe(binary->debug_frame, address, &frame) != 0)
		frame = NULL;
	if (g_hash_table_size(binary->frames) == MAX_CACHED_FRAMES)
		g_hash_table_remove_all(binary->frames);
	g_hash_table_insert(binary->frames, GSIZE_TO_POINTER(address), frame);
	return frame;
}

/* libelf reads a section when it is first asked for. */
static void load_for_unwinding(struct pl_binary *binary)
{
	static const char *const sections[] = { ".dynamic", ".init_array", ".fini_array" };

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		elf_getdata(pl_elf_section(binary->file.elf, sections[i]), NULL);
	/* Go's own table says all that its large .debug_frame does. */
	load_frames(binary, !pl_binary_go_table(binary));
}

void pl_binary_detach(struct pl_binary *binary, u32 parts)
{
	binary->may_fetch = parts & PL_BINARY_FROM_SERVERS;
	if (parts & PL_BINARY_SYMBOLS)
		pl_binary_symbols(binary);
	if (parts & PL_BINARY_LINES)
		pl_binary_dwarf(binary);
	if (parts & PL_BINARY_FRAMES)
		load_for_unwinding(binary);
	if (!binary->dwarf)
		pl_elf_file_close(&binary->debug_file);
	pl_elf_file_detach(&binary->debug_file);
	pl_elf_file_detach(&binary->file);
}

static const GElf_Phdr *segment_at(const struct pl_binary *binary, u64 address)
{
	for (size_t i = 0; i < binary->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(binary->segments, GElf_Phdr, i);

		if (address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

bool pl_binary_has_code_at(const struct pl_binary *binary, u64 address)
{
	const GElf_Phdr *segment = segment_at(binary, address);

	return segment && (segment->p_flags & PF_X);
}

const u8 *pl_binary_bytes_at(struct pl_binary *binary, u64 address, size_t *size)
{
	const GElf_Phdr *segment = segment_at(binary, address);

	if (!binary->contents)
		binary->contents = g_mapped_file_new_from_fd(binary->file.fd, false, NULL);
	if (!segment || !binary->contents)
		return NULL;

	u64 into = address - segment->p_vaddr, length = g_mapped_file_get_length(binary->contents);

	if (segment->p_offset > length || segment->p_filesz > length - segment->p_offset)
		return NULL;
	*size = segment->p_filesz - into;
	return (const u8 *)g_mapped_file_get_contents(binary->contents) + segment->p_offset + into;
}

bool pl_binary_offset_of(const struct pl_binary *binary, u64 address, u64 *offset)
{
	const GElf_Phdr *segment = segment_at(binary, address);

	if (segment)
		*offset = address - segment->p_vaddr + segment->p_offset;
	return segment;
}

bool pl_binary_address_of(const struct pl_binary *binary, u64 offset, u64 *address)
{
	for (size_t i = 0; i < binary->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(binary->segments, GElf_Phdr, i);

		if (offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}
