#include "stream/stack.h"

#include "stream/stack_files.h"
#include "stream/stack_kernel.h"
#include "symbols/unwind.h"

#define MAX_UNWOUND_FRAMES 1024

struct pl_stacks {
	const struct pl_catalog *catalog;
	const struct pl_tasks *tasks;
	struct pl_notes *notes;
	struct pl_stack_files *files;
	struct pl_kernel_names kernel;
	GArray *frames;
	u64 time; /* of the latest sample */
	bool said_foreign;
};

/* Where a user address leads. */
struct place {
	const struct pl_mapping *mapping;
	struct pl_binary *binary;
	u64 address; /* in @binary */
};

struct pl_stacks *pl_stacks_new(const struct pl_catalog *catalog, const struct pl_tasks *tasks, struct pl_notes *notes)
{
	struct pl_stacks *stacks = g_new(struct pl_stacks, 1);

	*stacks = (struct pl_stacks){
		.catalog = catalog,
		.tasks = tasks,
		.notes = notes,
		.files = pl_stack_files_new(catalog, tasks, notes),
		.kernel = { .catalog = catalog, .tasks = tasks, .notes = notes },
		.frames = g_array_new(false, false, sizeof(struct pl_frame)),
	};
	return stacks;
}

void pl_stacks_free(struct pl_stacks *stacks)
{
	if (!stacks)
		return;
	pl_stack_files_free(stacks->files);
	pl_kernel_names_clear(&stacks->kernel);
	g_array_unref(stacks->frames);
	g_free(stacks);
}

static bool is_kernel_address(u64 address)
{
	return address >> 63;
}

static struct place locate(struct pl_stacks *stacks, s32 pid, u64 address)
{
	struct place place = { .mapping = pl_tasks_find_mapping(stacks->tasks, pid, address) };

	if (!place.mapping)
		return place;
	place.binary = pl_stack_files_binary(stacks->files, place.mapping, pid, stacks->time);
	if (place.binary &&
	    !pl_binary_address_of(place.binary, address - place.mapping->start + place.mapping->offset, &place.address))
		place.binary = NULL;
	return place;
}

static void resolve_user(struct pl_stacks *stacks, s32 pid, u64 address, struct pl_frame *frame)
{
	struct place place = locate(stacks, pid, address);

	if (!place.mapping)
		return;
	frame->dso = place.mapping->file->path;
	if (place.binary) {
		struct pl_symbol_table *symbols = pl_binary_symbols(place.binary);
		const struct pl_symbol *symbol = pl_symbol_table_at(symbols, place.address);

		frame->symbol = symbol ? pl_symbol_readable(symbols, symbol) : NULL;
		frame->offset = symbol ? place.address - symbol->address : 0;
	} else if (pl_mapped_file_is_anonymous(place.mapping->file)) {
		pl_stack_files_jit(stacks->files, pid, address, frame);
	}
}

/* A return address is looked up one byte earlier, since a call may be the last thing in its function. */
static struct pl_frame resolve(struct pl_stacks *stacks, s32 pid, u64 ip, u64 context, bool is_return)
{
	struct pl_frame frame = { .ip = ip };

	/* A hypervisor's or a virtual machine's addresses mean nothing here. */
	if (context != PERF_CONTEXT_KERNEL && context != PERF_CONTEXT_USER)
		return frame;
	if (!is_kernel_address(ip) && pid != PL_KERNEL_PID)
		resolve_user(stacks, pid, ip - is_return, &frame);
	/* A 32-bit kernel's addresses are known only by their context. */
	if (is_kernel_address(ip) ||
	    (!frame.dso && context == PERF_CONTEXT_KERNEL && ip > INT32_MAX && ip <= UINT32_MAX))
		pl_kernel_names_resolve(&stacks->kernel, ip - is_return, &frame);
	frame.offset += frame.symbol && is_return;
	return frame;
}

struct pl_frame pl_stacks_resolve(struct pl_stacks *stacks, u32 pid, u64 address)
{
	return resolve(stacks, (s32)pid, address, PERF_CONTEXT_USER, false);
}

static void add_frame(struct pl_stacks *stacks, s32 pid, u64 ip, u64 context, bool is_return)
{
	struct pl_frame frame = resolve(stacks, pid, ip, context, is_return);

	g_array_append_val(stacks->frames, frame);
}

/* The link register of a sample, or 0. */
static u64 link_register_of(const struct pl_stacks *stacks, const struct pl_sample *sample)
{
	const struct pl_registers *registers = &sample->user_registers;

	if (registers->abi != PERF_SAMPLE_REGS_ABI_64)
		return 0;

	const struct pl_arch *arch = pl_arch_by_name(stacks->catalog->host.arch);
	u64 bit = arch ? pl_link_register_mask(arch) : 0;

	if (!(registers->mask & bit))
		return 0;

	int position = __builtin_popcountll(registers->mask & (bit - 1));

	return registers->values[position] & arch->code_address_mask;
}

/* A function that has not saved its link register has no frame record, so the kernel's walk skipped its caller. */
static void add_leaf_caller(struct pl_stacks *stacks, s32 pid, u64 ip, u64 link)
{
	struct place place = locate(stacks, pid, ip);
	Dwarf_Frame *rule = place.binary ? pl_binary_frame(place.binary, place.address) : NULL;

	if (rule && pl_unwind_returns_through(rule, pl_arch_by_name(stacks->catalog->host.arch)->link_register))
		add_frame(stacks, pid, link, PERF_CONTEXT_USER, true);
}

/* @link is the link register at the first user address, or 0. */
static void add_chain(struct pl_stacks *stacks, s32 pid, const u64 *chain, size_t count, u64 context, bool kernel_only,
		      u64 link)
{
	bool is_return = false;

	for (size_t i = 0; i < count; i++) {
		if (chain[i] >= PERF_CONTEXT_MAX) {
			context = chain[i];
			is_return = false;
		} else if (chain[i] != 0 && (is_kernel_address(chain[i]) || !kernel_only)) {
			is_return = is_return && is_kernel_address(chain[i]) == is_kernel_address(chain[i - 1]);
			add_frame(stacks, pid, chain[i], context, is_return);
			is_return = true;
			if (link && context == PERF_CONTEXT_USER) {
				add_leaf_caller(stacks, pid, chain[i], link);
				link = 0;
			}
		}
	}
}

static bool start_unwinding(struct pl_stacks *stacks, const struct pl_sample *sample, struct pl_unwinder *unwinder)
{
	const struct pl_registers *registers = &sample->user_registers;
	const char *arch = stacks->catalog->host.arch;

	if (!(sample->has & PERF_SAMPLE_STACK_USER) || registers->abi == PERF_SAMPLE_REGS_ABI_NONE)
		return false;
	if (arch && strcmp(arch, pl_machine.name) != 0) {
		if (!stacks->said_foreign)
			pl_note(stacks->notes,
				"user stacks from another architecture are not unwound; read the recording on such a machine");
		stacks->said_foreign = true;
		return false;
	}
	return pl_unwind_start(unwinder, registers->mask, registers->values, sample->user_stack,
			       sample->user_stack_size);
}

static bool step(struct pl_stacks *stacks, const struct pl_sample *sample, struct pl_unwinder *unwinder)
{
	struct place place = locate(stacks, sample->pid, unwinder->ip - unwinder->is_return);
	Dwarf_Frame *rule = place.binary ? pl_binary_frame(place.binary, place.address) : NULL;

	if (sample->user_registers.abi != PERF_SAMPLE_REGS_ABI_64) {
		if (!stacks->said_foreign)
			pl_note(stacks->notes,
				"the stacks of 32-bit programs are not unwound; record them with --call-graph fp");
		stacks->said_foreign = true;
		return false;
	}
	if (rule)
		return pl_unwind_step(unwinder, rule);
	/* Generated code has no rules, and usually has frame pointers. Elsewhere, guessing would skip callers. */
	return place.mapping && pl_mapped_file_is_anonymous(place.mapping->file) &&
	       pl_unwind_step_by_frame_pointer(unwinder) &&
	       pl_tasks_find_mapping(stacks->tasks, sample->pid, unwinder->ip);
}

static u64 context_of(const struct pl_sample *sample)
{
	switch (sample->cpumode) {
	case PERF_RECORD_MISC_KERNEL:
		return PERF_CONTEXT_KERNEL;
	case PERF_RECORD_MISC_USER:
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		return PERF_CONTEXT_USER;
	default:
		return PERF_CONTEXT_GUEST;
	}
}

const struct pl_frame *pl_stacks_of_sample(struct pl_stacks *stacks, const struct pl_sample *sample, size_t *count)
{
	struct pl_unwinder unwinder;
	bool unwinds = start_unwinding(stacks, sample, &unwinder);

	stacks->time = sample->time;
	g_array_set_size(stacks->frames, 0);
	add_chain(stacks, sample->pid, sample->callchain, sample->callchain_count, context_of(sample), unwinds,
		  link_register_of(stacks, sample));
	for (u32 depth = 0; unwinds && depth < MAX_UNWOUND_FRAMES; depth++) {
		add_frame(stacks, sample->pid, unwinder.ip, PERF_CONTEXT_USER, unwinder.is_return);
		unwinds = step(stacks, sample, &unwinder);
	}
	if (stacks->frames->len == 0 && (sample->has & PERF_SAMPLE_IP))
		add_frame(stacks, sample->pid, sample->ip, context_of(sample), false);
	*count = stacks->frames->len;
	return (const struct pl_frame *)stacks->frames->data;
}

struct pl_frame pl_stacks_of_ip(struct pl_stacks *stacks, const struct pl_sample *sample)
{
	stacks->time = sample->time;
	return resolve(stacks, sample->pid, sample->ip, context_of(sample), false);
}

const struct pl_frame *pl_stacks_of_addresses(struct pl_stacks *stacks, u32 pid, const u64 *addresses,
					      size_t address_count, size_t *count)
{
	g_array_set_size(stacks->frames, 0);
	add_chain(stacks, (s32)pid, addresses, address_count, PERF_CONTEXT_USER, false, 0);
	*count = stacks->frames->len;
	return (const struct pl_frame *)stacks->frames->data;
}
