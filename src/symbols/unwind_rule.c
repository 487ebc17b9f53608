#include "symbols/unwind_rule.h"

#include <dwarf.h>
#include <gelf.h>

#include "arch/arch.h"
#include "symbols/dynamic.h"
#include "symbols/expression.h"
#include "symbols/file.h"
#include "symbols/go_table.h"

/* The code that the kernel starts makes its calls within so many bytes. */
#define ENTRY_CODE_SIZE 64
#define SIGNAL_RETURN_SIZE 8
#define CLONE_GAP_SIZE 12
/* In a stub of x86-64 that binds lazily, the code from here on has pushed a word. */
#define STUB_PUSH_END 11

enum saved {
	SAVED_NOWHERE, /* it keeps its value */
	SAVED_IN_FRAME,
	SAVED_OTHERWISE,
	SAVED_UNDEFINED,
};

static enum saved find_saved(Dwarf_Frame *frame, int number, s64 *offset)
{
	Dwarf_Op storage[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, number, storage, &ops, &count) != 0)
		return SAVED_OTHERWISE;
	if (count == 0)
		return ops ? SAVED_UNDEFINED : SAVED_NOWHERE;
	if (ops[0].atom != DW_OP_call_frame_cfa || count > 2 || (count == 2 && ops[1].atom != DW_OP_plus_uconst))
		return SAVED_OTHERWISE;
	*offset = count == 2 ? (s64)ops[1].number : 0;
	return *offset == (s32)*offset ? SAVED_IN_FRAME : SAVED_OTHERWISE;
}

static bool make_plain(Dwarf_Frame *frame, struct pl_unwind_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;
	u64 base;
	s64 offset;

	if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || !pl_op_is_register_offset(ops, &base, &offset))
		return false;
	if (base >= pl_machine.register_count || offset != (s32)offset)
		return false;
	rule->base = base;
	rule->offset = (s32)offset;
	for (u32 number = 0; number < pl_machine.register_count; number++) {
		/*
		 * libdw calls some preserved registers undefined, and gives the stack pointer a rule that is always the
		 * same.
		 */
		enum saved saved = number == pl_machine.sp ? SAVED_NOWHERE : find_saved(frame, (int)number, &offset);

		if (saved == SAVED_OTHERWISE ||
		    (saved == SAVED_IN_FRAME && rule->saved_count == PL_MAX_SAVED_REGISTERS))
			return false;
		if (saved == SAVED_IN_FRAME) {
			rule->saved[rule->saved_count] = number;
			rule->saved_at[rule->saved_count++] = (s32)offset;
		}
	}
	return true;
}

static struct pl_unwind_rule rule_from_table(struct pl_binary *binary, u64 address, Dwarf_Frame *frame)
{
	struct pl_unwind_rule rule = { .kind = PL_RULE_PLAIN };
	int link = dwarf_frame_info(frame, NULL, NULL, &rule.is_signal);
	s64 offset;

	if (link < 0 || (u32)link >= pl_machine.register_count)
		return (struct pl_unwind_rule){ .kind = PL_RULE_UNKNOWN };
	if (find_saved(frame, link, &offset) == SAVED_UNDEFINED)
		return (struct pl_unwind_rule){ .kind = PL_RULE_ROOT };
	rule.link = link;
	if (rule.is_signal || !make_plain(frame, &rule)) {
		rule.kind = PL_RULE_GENERAL;
		rule.binary = binary;
		rule.address = address;
	}
	return rule;
}

static bool is_in_section(const struct pl_binary *binary, const char *name, u64 address, u64 *offset)
{
	GElf_Shdr header;

	if (!gelf_getshdr(pl_elf_section(pl_binary_elf(binary), name), &header))
		return false;
	*offset = address - header.sh_addr;
	return *offset < header.sh_size;
}

/* Some linkers give the procedure linkage table no rules. */
static enum pl_rule_kind kind_in_stub(const struct pl_binary *binary, u64 address)
{
	u64 offset;

	if (!is_in_section(binary, ".plt", address, &offset))
		return PL_RULE_NO_FRAME;
	if (offset < pl_machine.plt_header_size)
		return PL_RULE_UNKNOWN;
	return pl_machine.has_link_register || offset % pl_machine.plt_entry_size < STUB_PUSH_END ? PL_RULE_NO_FRAME
												  : PL_RULE_UNKNOWN;
}

/* The return address of a signal handler is the first instruction, and so is looked up just before it. */
static bool is_signal_return(struct pl_binary *binary, u64 address)
{
	struct pl_linked_function function;

	if (!pl_machine.signal_return || strcmp(pl_binary_path(binary), "[vdso]") != 0)
		return false;
	return pl_dynamic_find(binary, pl_machine.signal_return, &function) &&
	       address + 1 - function.address <= SIGNAL_RETURN_SIZE + 1;
}

/* Of a program or of the loader, which needs no library. In a library, the entry point means nothing. */
static bool is_entry_code(struct pl_binary *binary, u64 address)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(pl_binary_elf(binary), &header) || !header.e_entry ||
	    address - header.e_entry >= ENTRY_CODE_SIZE)
		return false;
	return (pl_binary_is_program(binary) || !pl_dynamic_value(binary, DT_NEEDED)) &&
	       !pl_binary_frame(binary, header.e_entry);
}

/* The compiler's start-up code has no rules, and every new process takes a page fault at its first instructions. */
static bool starts_initializer(const struct pl_binary *binary, u64 address)
{
	g_autoptr(GArray) starts = pl_dynamic_initializers(binary);

	for (guint i = 0; i < starts->len; i++)
		if (address == g_array_index(starts, u64, i))
			return true;
	return false;
}

/* glibc's clone() has no rules from its system call to its return, and the new thread's first code comes next. */
static bool is_after_clone(struct pl_binary *binary, u64 address)
{
	for (u64 next = address + 1; next <= address + CLONE_GAP_SIZE; next++) {
		Dwarf_Frame *frame = pl_binary_frame(binary, next);

		if (frame)
			return rule_from_table(binary, next, frame).kind == PL_RULE_ROOT &&
			       pl_binary_frame(binary, next - CLONE_GAP_SIZE - 1);
	}
	return false;
}

static enum pl_rule_kind kind_without_table(struct pl_binary *binary, u64 address)
{
	u64 offset;

	if (is_after_clone(binary, address))
		return PL_RULE_AFTER_CLONE;
	if (is_entry_code(binary, address))
		return PL_RULE_ROOT;
	if (pl_dynamic_is_stub(binary, address))
		return kind_in_stub(binary, address);
	if (starts_initializer(binary, address))
		return PL_RULE_NO_FRAME;
	/* On x86-64, these have a frame and leave the frame pointer alone. */
	if (is_in_section(binary, ".init", address, &offset) || is_in_section(binary, ".fini", address, &offset))
		return pl_machine.has_link_register ? PL_RULE_FRAME_POINTER : PL_RULE_UNKNOWN;
	return PL_RULE_FRAME_POINTER;
}

static struct pl_unwind_rule rule_in_go(const struct pl_go_frame *frame)
{
	/* Go calls its signal handler a root too, but that one has interrupted something. */
	if (frame->is_root)
		return (struct pl_unwind_rule){ .kind = strstr(frame->name, "sigtramp") ? PL_RULE_UNKNOWN
											: PL_RULE_ROOT };
	return (struct pl_unwind_rule){ .kind = PL_RULE_GO, .offset = frame->size };
}

struct pl_unwind_rule pl_unwind_rule_at(struct pl_binary *binary, u64 address)
{
	const struct pl_go_table *go_table = pl_binary_go_table(binary);
	struct pl_go_frame go_frame;

	if (go_table && pl_go_table_frame(go_table, address, &go_frame))
		return rule_in_go(&go_frame);
	if (is_signal_return(binary, address))
		return (struct pl_unwind_rule){ .kind = PL_RULE_SIGNAL, .is_signal = true };

	Dwarf_Frame *frame = pl_binary_frame(binary, address);

	if (frame)
		return rule_from_table(binary, address, frame);

	/* The return from a signal ends with its system call, during which the address is just past it. */
	Dwarf_Frame *before = pl_binary_frame(binary, address - 1);
	bool is_signal = false;

	if (before && dwarf_frame_info(before, NULL, NULL, &is_signal) >= 0 && is_signal)
		return rule_from_table(binary, address - 1, before);
	return (struct pl_unwind_rule){ .kind = kind_without_table(binary, address) };
}

bool pl_unwind_returns_through(Dwarf_Frame *rule, int number)
{
	Dwarf_Op storage[3], *ops;
	size_t count;

	if (dwarf_frame_info(rule, NULL, NULL, NULL) != number)
		return false;
	if (dwarf_frame_register(rule, number, storage, &ops, &count) != 0)
		return false;
	/*
	 * This is how libdw says "same value". With @ops set it would be "undefined", as in a thread's first function.
	 */
	return count == 0 && !ops;
}
