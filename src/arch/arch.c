#include "arch/arch.h"

const struct pl_arch *const pl_archs[] = {
#define PL_ARCH(name) &pl_arch_##name,
#include "arch/archs.def"
#undef PL_ARCH
	NULL,
};

const struct pl_arch *pl_arch_by_name(const char *name)
{
	for (const struct pl_arch *const *arch = pl_archs; *arch; arch++)
		if (g_strcmp0((*arch)->name, name) == 0)
			return *arch;
	return NULL;
}

const struct pl_arch *pl_arch_by_elf_machine(u16 elf_machine)
{
	for (const struct pl_arch *const *arch = pl_archs; *arch; arch++)
		if ((*arch)->elf_machine == elf_machine)
			return *arch;
	return NULL;
}

int pl_register_by_name(const char *name, size_t length)
{
	g_autofree char *word = g_strdup_printf(" %.*s ", (int)length, name);

	for (u32 i = 0; i < pl_machine.register_count; i++)
		if (strstr(pl_machine.registers[i].names, word))
			return (int)i;
	return -1;
}

u64 pl_register_mask(void)
{
	u64 mask = 0;

	for (u32 i = 0; i < pl_machine.register_count; i++)
		mask |= UINT64_C(1) << pl_machine.registers[i].perf_index;
	return mask;
}

u64 pl_link_register_mask(const struct pl_arch *arch)
{
	if (!arch->has_link_register)
		return 0;
	return UINT64_C(1) << arch->registers[arch->link_register].perf_index;
}
