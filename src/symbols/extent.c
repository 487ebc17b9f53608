#include "symbols/extent.h"

#include "symbols/file.h"

/* The end of the unwinding rules that follow each other from @address on, up to @limit. */
static u64 end_of_rules(struct pl_binary *binary, u64 address, u64 limit)
{
	while (address < limit) {
		Dwarf_Frame *rule = pl_binary_frame(binary, address);
		Dwarf_Addr end = 0;

		if (!rule || dwarf_frame_info(rule, NULL, &end, NULL) < 0 || end <= address)
			break;
		address = end;
	}
	return address;
}

struct pl_extent pl_extent_at(struct pl_binary *binary, u64 address)
{
	const struct pl_symbol *symbol = pl_symbol_table_at(pl_binary_symbols(binary), address);
	u64 start, next;

	if (symbol && !symbol->has_guessed_size)
		return (struct pl_extent){ symbol->address, symbol->address + symbol->size, true };
	if (pl_binary_frame(binary, address) && pl_elf_function_starts(pl_binary_elf(binary), address, &start, &next))
		return (struct pl_extent){ start, end_of_rules(binary, address, next), true };
	if (symbol)
		return (struct pl_extent){ symbol->address, symbol->address + symbol->size, false };
	return (struct pl_extent){ 0 };
}
