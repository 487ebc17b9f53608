/*
 * Assembly code jumps into other functions' heads: glibc's mempcpy does that to memmove. So the search for ways in
 * covers the whole file. It does not depend on knowing where instructions start, and errs towards finding one.
 */
#include "symbols/head.h"

#include <gelf.h>

#include "arch/arch.h"
#include "arch/instruction.h"
#include "symbols/extent.h"
#include "symbols/flow.h"

#define MAX_HEAD_SIZE 64
#define HEAD(heads, i) (&g_array_index(heads, struct pl_head, i))

struct search {
	struct pl_binary *binary;
	u64 low, high;	     /* the first and the last of the @inner addresses */
	GHashTable *inner;   /* struct pl_head, by each address after its entry, up to and with its end */
	GHashTable *entered; /* of those heads */
};

static bool read_instructions(struct pl_binary *binary, struct pl_head *head)
{
	g_autoptr(pl_decoder) decoder = pl_decoder_new();
	u64 limit = MIN(pl_extent_at(binary, head->entry).end, head->entry + MAX_HEAD_SIZE);

	while (head->end < limit) {
		struct pl_instruction instruction;
		size_t size = 0;
		const u8 *code = pl_binary_bytes_at(binary, head->end, &size);

		if (!code || !pl_decode(decoder, code, size, head->end, &instruction))
			return false;
		/* A nop may be there to be patched, and some kernels turn a probed one into a call. */
		if (pl_machine.code->is_emulated_by_probe(code, size))
			return instruction.kind != PL_INSTRUCTION_NOP;
		if (!pl_decoded_only_computes(decoder, &head->changed))
			return false;
		head->end += instruction.size;
	}
	return false;
}

bool pl_head_read(struct pl_binary *binary, u64 entry, struct pl_head *head)
{
	*head = (struct pl_head){ entry, entry, pl_register_bit(pl_machine.registers[pl_machine.ip].offset) };
	if (!read_instructions(binary, head) || head->end == entry)
		return false;

	/* The search for ways in does not see those through a table of offsets. */
	g_autoptr(pl_flow) flow = pl_flow_new(binary, entry, false);

	return !flow->is_incomplete && !flow->has_computed_jumps;
}

static struct pl_head *head_around(const struct search *search, u64 address)
{
	if (address < search->low || address > search->high)
		return NULL;
	return g_hash_table_lookup(search->inner, GSIZE_TO_POINTER(address));
}

static void enter_at(const struct search *search, u64 address)
{
	struct pl_head *head = head_around(search, address);

	if (head)
		g_hash_table_add(search->entered, head);
}

/* The two bytes of a short jump often occur by chance, so the decoder gets the chance to rule one out. */
static void take_reference(void *data, const struct pl_reference *reference)
{
	const struct search *search = data;
	struct pl_instruction instruction;

	if (!head_around(search, reference->to))
		return;
	if (reference->is_short && pl_flow_instruction_over(search->binary, reference->from, &instruction) &&
	    instruction.target != reference->to)
		return;
	enter_at(search, reference->to);
}

/* An address that is stored whole: in a table, a relocation or an instruction. */
static void find_pointers(const struct search *search, const u8 *bytes, size_t size, size_t width, size_t step)
{
	for (size_t at = 0; at + width <= size; at += step) {
		u64 address = 0;

		memcpy(&address, bytes + at, width);
		enter_at(search, address);
	}
}

static bool search_segment(struct search *search, const GElf_Phdr *segment, bool has_fixed_addresses)
{
	size_t size = 0, misalignment = -segment->p_vaddr % sizeof(u64);
	const u8 *bytes = pl_binary_bytes_at(search->binary, segment->p_vaddr, &size);

	if (!bytes)
		return false;
	if (size > misalignment)
		find_pointers(search, bytes + misalignment, size - misalignment, sizeof(u64), sizeof(u64));
	if (!(segment->p_flags & PF_X))
		return true;
	if (has_fixed_addresses)
		find_pointers(search, bytes, size, sizeof(u32), 1);
	pl_machine.code->find_references(bytes, size, segment->p_vaddr, take_reference, search);
	return true;
}

/* False if a part of the file cannot be read. */
static bool search_file(struct search *search)
{
	Elf *elf = pl_binary_elf(search->binary);
	GElf_Ehdr header;
	size_t count;
	const struct pl_symbol *symbols = pl_symbol_table_all(pl_binary_symbols(search->binary), &count);

	for (size_t i = 0; i < count; i++)
		enter_at(search, symbols[i].address);
	if (!gelf_getehdr(elf, &header) || elf_getphdrnum(elf, &count))
		return false;
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(elf, (int)i, &segment))
			return false;
		if (segment.p_type == PT_LOAD && segment.p_filesz &&
		    !search_segment(search, &segment, header.e_type == ET_EXEC))
			return false;
	}
	return true;
}

void pl_heads_drop_entered(struct pl_binary *binary, GArray *heads)
{
	g_autoptr(GHashTable) inner = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) entered = g_hash_table_new(NULL, NULL);
	struct search search = { binary, UINT64_MAX, 0, inner, entered };

	if (!heads->len)
		return;
	for (guint i = 0; i < heads->len; i++) {
		struct pl_head *head = HEAD(heads, i);

		search.low = MIN(search.low, head->entry + 1);
		search.high = MAX(search.high, head->end);
		for (u64 address = head->entry + 1; address <= head->end; address++) {
			/* Heads that overlap lead into each other. */
			enter_at(&search, address);
			if (!g_hash_table_insert(inner, GSIZE_TO_POINTER(address), head))
				g_hash_table_add(entered, head);
		}
	}

	bool is_complete = search_file(&search);

	for (guint i = heads->len; i-- > 0;)
		if (!is_complete || g_hash_table_contains(entered, HEAD(heads, i)))
			g_array_remove_index(heads, i);
}
