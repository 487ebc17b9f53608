#include "symbols/traits.h"

#include <gelf.h>

#include "symbols/dynamic.h"
#include "symbols/file.h"

static const struct {
	u32 traits;
	const char *names;
} signs[] = {
	{ PL_TRAIT_UNWINDS, "__cxa_throw _Unwind_RaiseException" },
	{ PL_TRAIT_CANCELS, "pthread_cancel" },
	{ PL_TRAIT_SWITCHES_STACKS,
	  "swapcontext setcontext makecontext jump_fcontext bthread_jump_fcontext coctx_swap co_switch "
	  "coro_transfer acosw _mco_switch slp_switch libucontext_swapcontext" },
	{ PL_TRAIT_FORKS, "fork _Fork vfork clone daemon forkpty posix_spawn posix_spawnp pidfd_spawn pidfd_spawnp "
			  "system popen wordexp" },
	{ PL_TRAIT_EXECS, "execl execle execlp execv execve execveat execvp execvpe fexecve" },
	/* What it loads may do either. */
	{ PL_TRAIT_FORKS | PL_TRAIT_EXECS | PL_TRAIT_LOADS_CODE, "dlopen dlmopen" },
	{ PL_TRAIT_LOADS_CODE, "dlsym dlvsym" },
	{ PL_TRAIT_HOOKS_STDIO, "fopencookie register_printf_specifier register_printf_function" },
	{ PL_TRAIT_ENDS_THREADS, "pthread_exit thrd_exit" },
};

/* From a name to its traits. */
static GHashTable *index_signs(void)
{
	GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
		g_autofree char **names = g_strsplit(signs[i].names, " ", 0);

		for (char **name = names; *name; name++)
			g_hash_table_insert(index, *name, GUINT_TO_POINTER(signs[i].traits));
	}
	return index;
}

static u32 traits_of_symbols(Elf *elf, const char *section_name, GHashTable *index)
{
	Elf_Scn *section = pl_elf_section(elf, section_name);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Shdr header;
	GElf_Sym symbol;
	u32 traits = 0;

	if (!gelf_getshdr(section, &header))
		return 0;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name) ?: "";

		traits |= GPOINTER_TO_UINT(g_hash_table_lookup(index, name));
	}
	return traits;
}

u32 pl_binary_traits(const struct pl_binary *binary)
{
	Elf *elf = pl_binary_elf(binary);
	bool is_static = pl_binary_is_program(binary) && !pl_elf_section(elf, ".interp");

	if (pl_binary_is_c_library(binary))
		return 0;
	if (pl_binary_is_go(binary) || (is_static && !pl_elf_section(elf, ".symtab")))
		return PL_TRAIT_ALL;

	g_autoptr(GHashTable) index = index_signs();
	u32 traits = traits_of_symbols(elf, ".dynsym", index) | traits_of_symbols(elf, ".symtab", index);

	/* A stripped file may have its own copy of the unwinder. */
	if (!is_static && pl_elf_section(elf, ".gcc_except_table"))
		traits |= PL_TRAIT_UNWINDS;
	return traits;
}
