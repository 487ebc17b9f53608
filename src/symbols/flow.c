/*
 * A breakpoint in data, or inside an instruction, would break the program. So this decodes what can be reached from
 * the entry, and the rest of a function only where something may lead there unseen: a switch, or an exception.
 */
#include "symbols/flow.h"

#include <dwarf.h>

#include "arch/arch.h"
#include "arch/instruction.h"
#include "symbols/elf_symbols.h"
#include "symbols/extent.h"
#include "symbols/file.h"

#define MAX_PARTS 256
#define MAX_INSTRUCTIONS (1 << 20)
#define MAX_STUB_INSTRUCTIONS 2

/* A stretch of code: the function, a piece that the compiler split off it, or a function that it jumps to. */
struct part {
	struct pl_extent extent; /* empty when it is not known */
	bool is_own;
	bool has_hidden_code;
};

struct walk {
	struct pl_binary *binary;
	struct pl_decoder *decoder;
	struct pl_flow *flow;
	u64 entry;
	bool follows_jumps;
	bool is_go;
	bool has_landing_pads; /* the file has code that only an exception or a panic leads to */
	GPtrArray *parts;
	GArray *pending;      /* u64 */
	GHashTable *run_into; /* the functions that are reached without a jump */
	GHashTable *sizes;    /* of the instructions so far, by address */
};

static bool decode(const struct walk *walk, u64 address, struct pl_instruction *instruction)
{
	size_t size;
	const u8 *code = pl_binary_bytes_at(walk->binary, address, &size);

	return pl_binary_has_code_at(walk->binary, address) && code &&
	       pl_decode(walk->decoder, code, size, address, instruction);
}

static bool is_in(const struct part *part, u64 address)
{
	return address >= part->extent.start && address < part->extent.end;
}

static bool is_cold_piece(const struct walk *walk, u64 address)
{
	const struct pl_symbol *symbol = pl_symbol_table_at(pl_binary_symbols(walk->binary), address);

	return symbol && strstr(symbol->name, ".cold");
}

/* NULL for code that is not to be read. */
static struct part *part_at(struct walk *walk, u64 address)
{
	for (guint i = 0; i < walk->parts->len; i++)
		if (is_in(walk->parts->pdata[i], address))
			return walk->parts->pdata[i];

	bool is_own = address == walk->entry;

	if (!is_own && !walk->follows_jumps && !is_cold_piece(walk, address))
		return NULL;
	if (walk->parts->len == MAX_PARTS) {
		walk->flow->is_incomplete = true;
		return NULL;
	}

	struct part *part = g_new0(struct part, 1);

	part->extent = pl_extent_at(walk->binary, address);
	part->is_own = is_own;
	g_ptr_array_add(walk->parts, part);
	return part;
}

/* What a stub of the procedure linkage table leads to. */
static struct pl_linked_function callee_of_stub(const struct walk *walk, u64 address)
{
	const struct pl_symbol *stub = pl_symbol_table_at(pl_binary_symbols(walk->binary), address);
	struct pl_linked_function callee = { 0 };
	struct pl_instruction instruction;

	if (stub && g_str_has_suffix(stub->name, PL_STUB_SUFFIX)) {
		g_autofree char *name = g_strndup(stub->name, strlen(stub->name) - strlen(PL_STUB_SUFFIX));

		if (!pl_dynamic_find(walk->binary, name, &callee))
			callee.is_indirect = strcmp(name, PL_IFUNC_STUB) == 0;
		return callee;
	}
	/* Some stubs have no symbol. */
	for (u32 i = 0; i < MAX_STUB_INSTRUCTIONS && decode(walk, address, &instruction); i++) {
		if (instruction.slot && pl_dynamic_find_slot(walk->binary, instruction.slot, &callee))
			break;
		address += instruction.size;
	}
	return callee;
}

/* Where a call or a jump goes. All zero when that depends on the run. */
static struct pl_linked_function callee_of(const struct walk *walk, const struct part *part,
					   const struct pl_instruction *instruction)
{
	struct pl_linked_function callee = { .address = instruction->target };

	if (instruction->slot)
		pl_dynamic_find_slot(walk->binary, instruction->slot, &callee);
	else if (callee.address && !is_in(part, callee.address) && pl_dynamic_is_stub(walk->binary, callee.address))
		callee = callee_of_stub(walk, callee.address);
	return callee;
}

static void add_callee(struct walk *walk, const struct part *part, u64 address)
{
	if (part->is_own && address)
		g_array_append_val(walk->flow->callees, address);
}

/* Some kernels turn a probed nop into a call, which overwrites what a function keeps below its stack pointer. */
static u64 after_nops(const struct walk *walk, u64 address)
{
	struct pl_instruction instruction;

	while (decode(walk, address, &instruction) && instruction.kind == PL_INSTRUCTION_NOP)
		address += instruction.size;
	return address;
}

static bool starts_other_function(const struct walk *walk, const struct part *part, u64 address)
{
	if (address == walk->entry || (is_in(part, address) && address != part->extent.start))
		return false;
	return pl_extent_at(walk->binary, address).start == address && !is_cold_piece(walk, address);
}

/* @end is the address after the jump. */
static void follow_jump(struct walk *walk, const struct part *part, u64 end, const struct pl_instruction *jump,
			u64 target)
{
	u64 address = end - jump->size;
	struct pl_edge edge = { address, target, jump->kind == PL_INSTRUCTION_BRANCH ? after_nops(walk, end) : 0 };

	/* A jump through the loader's tables is a new call, even of this function. */
	if (jump->target == walk->entry && (part->is_own || is_cold_piece(walk, address)))
		g_array_append_val(walk->flow->back_edges, edge);
	else if (walk->follows_jumps && starts_other_function(walk, part, target))
		g_array_append_val(walk->flow->tail_edges, edge);
	if (!is_in(part, target))
		add_callee(walk, part, target);
	g_array_append_val(walk->pending, target);
}

static bool table_leads_into(const struct walk *walk, const struct part *part, u64 table)
{
	size_t size = 0;
	const u8 *bytes = pl_binary_bytes_at(walk->binary, table, &size);
	u64 first;

	if (size < sizeof(first))
		return false;
	memcpy(&first, bytes, sizeof(first));
	return is_in(part, first) || is_cold_piece(walk, first);
}

/* Whether the unwinding rule says that the function has taken nothing from the stack. */
static bool has_no_frame(Dwarf_Frame *rule)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(rule, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx)
		return false;
	return ops->number == pl_machine.sp && ops->number2 == pl_machine.stack_arguments;
}

/* A jump whose target is computed is a switch, or else a tail call through a pointer. Go makes none of the latter. */
static void follow_computed_jump(struct walk *walk, struct part *part, u64 address, const struct pl_instruction *jump,
				 u32 sum)
{
	bool is_switch = walk->is_go || (jump->through && jump->through == sum) ||
			 (jump->table && table_leads_into(walk, part, jump->table));
	Dwarf_Frame *rule = is_switch ? NULL : pl_binary_frame(walk->binary, address);

	part->has_hidden_code = true;
	walk->flow->has_computed_jumps = true;
	if (is_switch)
		return;
	if (!rule)
		walk->flow->is_incomplete = true;
	else if (has_no_frame(rule))
		g_array_append_vals(walk->flow->tail_jumps, &(struct pl_tail_jump){ .address = address }, 1);
}

/*
 * @sum is the register that last got the sum of two others, if it still holds that. A switch adds its table's address
 * to an entry of it: "add %rdx,%rax; jmp *%rax".
 */
static void visit_jump(struct walk *walk, struct part *part, u64 address, const struct pl_instruction *jump, u32 sum)
{
	struct pl_tail_jump tail = { address, callee_of(walk, part, jump) };

	if (tail.callee.address) {
		follow_jump(walk, part, address + jump->size, jump, tail.callee.address);
	} else if (jump->kind == PL_INSTRUCTION_BRANCH) {
		/* Only at the stub is it certain that the branch was taken. */
		tail.address = jump->target;
		g_array_append_val(walk->flow->tail_jumps, tail);
	} else if (jump->target || tail.callee.name || tail.callee.is_indirect) {
		g_array_append_val(walk->flow->tail_jumps, tail);
	} else {
		follow_computed_jump(walk, part, address, jump, sum);
	}
}

/* Returns whether the next instruction can run after this one. */
static bool visit(struct walk *walk, struct part *part, u64 address, const struct pl_instruction *instruction, u32 sum)
{
	switch (instruction->kind) {
	case PL_INSTRUCTION_RETURN:
		g_array_append_vals(walk->flow->returns, &(struct pl_return){ address, part->is_own }, 1);
		return false;
	case PL_INSTRUCTION_TRAP:
		return false;
	case PL_INSTRUCTION_JUMP:
	case PL_INSTRUCTION_BRANCH:
		visit_jump(walk, part, address, instruction, sum);
		return instruction->kind == PL_INSTRUCTION_BRANCH;
	case PL_INSTRUCTION_CALL:
		add_callee(walk, part, instruction->target ? callee_of(walk, part, instruction).address : 0);
		part->has_hidden_code |= walk->has_landing_pads && part->extent.is_exact;
		return true;
	default:
		return true;
	}
}

static u32 size_at(const struct walk *walk, u64 address)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(walk->sizes, GSIZE_TO_POINTER(address)));
}

/* Reads on from @address until the code cannot go on, or meets what has been read. */
static void read_straight(struct walk *walk, struct part *part, u64 address)
{
	bool is_after_call = false;
	u32 sum = 0;

	while (!size_at(walk, address)) {
		struct pl_instruction instruction;

		/* A call that ends a function does not return. Assembly code may run on into the next function. */
		if (address == part->extent.end) {
			if (!is_after_call) {
				g_array_append_val(walk->pending, address);
				g_hash_table_add(walk->run_into, GSIZE_TO_POINTER(address));
			}
			return;
		}
		if (g_hash_table_size(walk->sizes) == MAX_INSTRUCTIONS || !decode(walk, address, &instruction)) {
			walk->flow->is_incomplete = true;
			return;
		}
		g_hash_table_insert(walk->sizes, GSIZE_TO_POINTER(address), GUINT_TO_POINTER(instruction.size));
		if (!visit(walk, part, address, &instruction, sum))
			return;
		if (instruction.is_sum)
			sum = instruction.written;
		else if (instruction.written == sum)
			sum = 0;
		if (instruction.kind != PL_INSTRUCTION_NOP)
			is_after_call = instruction.kind == PL_INSTRUCTION_CALL;
		address += instruction.size;
	}
}

static void read_pending(struct walk *walk)
{
	while (walk->pending->len) {
		u64 address = g_array_index(walk->pending, u64, walk->pending->len - 1);
		struct part *part = size_at(walk, address) ? NULL : part_at(walk, address);

		g_array_set_size(walk->pending, walk->pending->len - 1);
		if (part)
			read_straight(walk, part, address);
	}
}

/* Reads what lies between the instructions that could be reached, apart from padding. */
static void read_hidden_code(struct walk *walk, struct part *part)
{
	if (!part->extent.is_exact)
		walk->flow->is_incomplete = true;
	for (u64 address = part->extent.start; address < part->extent.end && !walk->flow->is_incomplete;) {
		struct pl_instruction instruction;

		if (size_at(walk, address)) {
			address += size_at(walk, address);
		} else if (decode(walk, address, &instruction) && instruction.kind == PL_INSTRUCTION_NOP) {
			address += instruction.size;
		} else {
			read_straight(walk, part, address);
			read_pending(walk);
		}
	}
}

static struct walk start_walk(struct pl_binary *binary, u64 entry, bool follow_jumps)
{
	struct pl_flow *flow = g_new(struct pl_flow, 1);
	bool is_go = pl_binary_is_go(binary);

	*flow = (struct pl_flow){
		.returns = g_array_new(false, false, sizeof(struct pl_return)),
		.tail_jumps = g_array_new(false, false, sizeof(struct pl_tail_jump)),
		.back_edges = g_array_new(false, false, sizeof(struct pl_edge)),
		.tail_edges = g_array_new(false, false, sizeof(struct pl_edge)),
		.callees = g_array_new(false, false, sizeof(u64)),
	};
	return (struct walk){
		.binary = binary,
		.decoder = pl_decoder_new(),
		.flow = flow,
		.entry = entry,
		.follows_jumps = follow_jumps,
		.is_go = is_go,
		.has_landing_pads = is_go || pl_elf_section(pl_binary_elf(binary), ".gcc_except_table"),
		.parts = g_ptr_array_new_with_free_func(g_free),
		.pending = g_array_append_val(g_array_new(false, false, sizeof(u64)), entry),
		.run_into = g_hash_table_new(NULL, NULL),
		.sizes = g_hash_table_new(NULL, NULL),
	};
}

static void read_all(struct walk *walk)
{
	read_pending(walk);
	/* Reading one part's hidden code may add more parts. */
	for (guint i = 0; i < walk->parts->len; i++) {
		struct part *part = walk->parts->pdata[i];

		if (part->has_hidden_code)
			read_hidden_code(walk, part);
	}
}

static struct pl_flow *end_walk(struct walk *walk)
{
	GArray *edges = walk->flow->tail_edges;

	/* Edges serve to tell all the ways into a function from its other calls, which is not possible for these. */
	for (guint i = edges->len; i-- > 0;)
		if (g_hash_table_contains(walk->run_into,
					  GSIZE_TO_POINTER(g_array_index(edges, struct pl_edge, i).target)))
			g_array_remove_index(edges, i);
	g_hash_table_unref(walk->run_into);
	pl_decoder_free(walk->decoder);
	g_ptr_array_unref(walk->parts);
	g_array_unref(walk->pending);
	g_hash_table_unref(walk->sizes);
	return walk->flow;
}

struct pl_flow *pl_flow_new(struct pl_binary *binary, u64 entry, bool follow_jumps)
{
	struct walk walk = start_walk(binary, entry, follow_jumps);

	read_all(&walk);
	return end_walk(&walk);
}

void pl_flow_free(struct pl_flow *flow)
{
	g_array_unref(flow->returns);
	g_array_unref(flow->tail_jumps);
	g_array_unref(flow->back_edges);
	g_array_unref(flow->tail_edges);
	g_array_unref(flow->callees);
	g_free(flow);
}

/* A place at or before @address at which an instruction is known to start, or 0. */
static u64 known_start(struct pl_binary *binary, u64 address)
{
	Dwarf_Frame *rule = pl_binary_frame(binary, address);
	Dwarf_Addr start = 0;

	if (rule && dwarf_frame_info(rule, &start, NULL, NULL) >= 0)
		return start;

	struct pl_extent extent = pl_extent_at(binary, address);

	return extent.is_exact ? extent.start : 0;
}

bool pl_flow_starts_instruction(struct pl_binary *binary, u64 address)
{
	g_autoptr(pl_decoder) decoder = pl_decoder_new();
	const struct walk walk = { .binary = binary, .decoder = decoder };
	struct pl_instruction instruction;
	u64 at = known_start(binary, address);

	while (at && at < address && decode(&walk, at, &instruction))
		at += instruction.size;
	return at == address;
}

bool pl_flow_instruction_over(struct pl_binary *binary, u64 address, struct pl_instruction *instruction)
{
	g_autoptr(pl_decoder) decoder = pl_decoder_new();
	const struct walk walk = { .binary = binary, .decoder = decoder };

	for (u64 at = known_start(binary, address); at && decode(&walk, at, instruction); at += instruction->size)
		if (at + instruction->size > address)
			return true;
	return false;
}

bool pl_flow_passes_once(struct pl_binary *binary, u64 entry, u64 address)
{
	g_autoptr(pl_decoder) decoder = pl_decoder_new();
	const struct walk walk = { .binary = binary, .decoder = decoder };
	struct pl_extent extent = pl_extent_at(binary, entry);
	struct pl_instruction instruction;
	bool is_reached = false;

	for (u64 at = entry; at < extent.end; at += instruction.size) {
		if (!decode(&walk, at, &instruction))
			return false;
		is_reached |= at == address;

		bool jumps = instruction.kind == PL_INSTRUCTION_JUMP || instruction.kind == PL_INSTRUCTION_BRANCH;
		bool lands_before = instruction.target >= entry && instruction.target <= address;

		/* A prologue may have a loop of its own, which touches each page of a large frame. */
		if (jumps && lands_before == is_reached)
			return false;
	}
	return is_reached;
}
