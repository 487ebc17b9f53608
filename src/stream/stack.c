#include "stream/stack.h"

#include "stream/stack_files.h"
#include "stream/stack_kernel.h"
#include "symbols/unwind.h"
#include "symbols/lines.h"

#define MAX_UNWOUND_FRAMES 1024
#define MAX_DEFINED_FRAMES (1024 * 1024)

struct pl_stacks {
	const struct pl_catalog *catalog;
	const struct pl_tasks *tasks;
	struct pl_notes *notes;
	struct pl_stack_files *files;
	struct pl_kernel_names kernel;
	GArray *frames;
	enum pl_frame_detail detail;
	GHashTable *defined; /* struct pl_frame, by its made-up address */
	GStringChunk *defined_names;
	u64 time; /* of the latest sample */
	u64 samples, unnamed_samples;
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
		.defined = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.defined_names = g_string_chunk_new(4096),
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
	g_hash_table_unref(stacks->defined);
	g_string_chunk_free(stacks->defined_names);
	g_free(stacks);
}

void pl_stacks_ask_for(struct pl_stacks *stacks, enum pl_frame_detail detail)
{
	stacks->detail = MAX(stacks->detail, detail);
	if (detail != PL_DETAIL_SYMBOLS)
		pl_stack_files_read_lines(stacks->files);
}

void pl_stacks_define_frame(struct pl_stacks *stacks, const struct pl_defined_frame *defined)
{
	void *key = GSIZE_TO_POINTER(defined->address);

	if (g_hash_table_contains(stacks->defined, key) || g_hash_table_size(stacks->defined) == MAX_DEFINED_FRAMES)
		return;

	const char *file = g_string_chunk_insert_const(stacks->defined_names, defined->file);
	const struct pl_frame frame = {
		.symbol = g_string_chunk_insert_const(stacks->defined_names, defined->name),
		.dso = file,
		.file = file,
		.line = defined->line,
		.kind = PL_FRAME_PYTHON,
	};

	g_hash_table_insert(stacks->defined, key, g_memdup2(&frame, sizeof(frame)));
}

void pl_stacks_note_unnamed(const struct pl_stacks *stacks)
{
	if (2 * stacks->unnamed_samples > stacks->samples)
		pl_note(stacks->notes,
			"most samples are in generated code that has no names\n"
			"start node with --perf-basic-prof, and Java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit");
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

/* Returns the address's source places, if they are asked for and it is in a file. */
static const struct pl_source_place *resolve_user(struct pl_stacks *stacks, s32 pid, u64 address,
						  struct pl_frame *frame)
{
	struct place place = locate(stacks, pid, address);

	if (!place.mapping)
		return NULL;
	frame->dso = place.mapping->file->path;
	frame->build_id = &place.mapping->file->build_id;
	if (!place.binary) {
		frame->is_generated = pl_mapped_file_is_anonymous(place.mapping->file);
		if (frame->is_generated)
			pl_stack_files_jit(stacks->files, pid, address, frame);
		return NULL;
	}

	struct pl_symbol_table *symbols = pl_binary_symbols(place.binary);
	const struct pl_symbol *symbol = pl_symbol_table_at(symbols, place.address);

	frame->symbol = symbol ? pl_symbol_readable(symbols, symbol) : NULL;
	frame->offset = symbol ? place.address - symbol->address : 0;
	return stacks->detail == PL_DETAIL_SYMBOLS ? NULL : pl_binary_lines_at(place.binary, place.address);
}

static struct pl_frame made_up_frame(const struct pl_stacks *stacks, u64 address)
{
	const struct pl_frame *defined = g_hash_table_lookup(stacks->defined, GSIZE_TO_POINTER(address));

	if (address == PL_TRUNCATED_ADDRESS)
		return (struct pl_frame){ .symbol = "[truncated]", .kind = PL_FRAME_TRUNCATED };
	return defined ? *defined : (struct pl_frame){ .ip = address };
}

/*
 * A return address is looked up one byte earlier, since a call may be the last thing in its function. *@inlined gets
 * the places inside the frame's own, up to one without a function; or NULL.
 */
static struct pl_frame resolve(struct pl_stacks *stacks, s32 pid, u64 ip, u64 context, bool is_return,
			       const struct pl_source_place **inlined)
{
	const struct pl_source_place *place = NULL;
	struct pl_frame frame = { .ip = ip };

	*inlined = NULL;
	/* A hypervisor's or a virtual machine's addresses mean nothing here. */
	if (context != PERF_CONTEXT_KERNEL && context != PERF_CONTEXT_USER)
		return frame;
	if (!is_kernel_address(ip) && pid != PL_KERNEL_PID)
		place = resolve_user(stacks, pid, ip - is_return, &frame);
	/* A 32-bit kernel's addresses are known only by their context. */
	if (is_kernel_address(ip) ||
	    (!frame.dso && context == PERF_CONTEXT_KERNEL && ip > INT32_MAX && ip <= UINT32_MAX))
		pl_kernel_names_resolve(&stacks->kernel, ip - is_return, &frame);
	frame.offset += frame.symbol && is_return;
	if (!place)
		return frame;
	if (place->function && stacks->detail == PL_DETAIL_INLINED)
		*inlined = place;
	while (place->function)
		place++;
	frame.file = place->file;
	frame.line = place->line;
	return frame;
}

static struct pl_frame inlined_frame(struct pl_frame host, const struct pl_source_place *place)
{
	host.symbol = place->function;
	host.offset = 0;
	host.file = place->file;
	host.line = place->line;
	host.kind = PL_FRAME_INLINED;
	return host;
}

struct pl_frame pl_stacks_resolve(struct pl_stacks *stacks, u32 pid, u64 address)
{
	const struct pl_source_place *inlined;

	return resolve(stacks, (s32)pid, address, PERF_CONTEXT_USER, false, &inlined);
}

static void append(struct pl_stacks *stacks, struct pl_frame frame)
{
	g_array_append_val(stacks->frames, frame);
}

static void add_frame(struct pl_stacks *stacks, s32 pid, u64 ip, u64 context, bool is_return)
{
	const struct pl_source_place *inlined;
	struct pl_frame frame = resolve(stacks, pid, ip, context, is_return, &inlined);

	for (; inlined && inlined->function; inlined++)
		append(stacks, inlined_frame(frame, inlined));
	append(stacks, frame);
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
		} else if (PL_IS_MADE_UP_ADDRESS(chain[i])) {
			append(stacks, made_up_frame(stacks, chain[i]));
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
	return pl_unwind_start(unwinder, registers->mask, registers->values);
}

static bool step(struct pl_stacks *stacks, const struct pl_sample *sample, struct pl_unwinder *unwinder)
{
	struct place place = locate(stacks, sample->pid, unwinder->ip - unwinder->is_return);
	struct pl_unwind_rule rule = { .kind = PL_RULE_FRAME_POINTER };

	if (sample->user_registers.abi != PERF_SAMPLE_REGS_ABI_64) {
		if (!stacks->said_foreign)
			pl_note(stacks->notes,
				"the stacks of 32-bit programs are not unwound; record them with --call-graph fp");
		stacks->said_foreign = true;
		return false;
	}
	if (place.binary)
		rule = pl_unwind_rule_at(place.binary, place.address);
	if (rule.kind != PL_RULE_FRAME_POINTER)
		return pl_unwind_step(unwinder, &rule) == PL_UNWOUND_CALLER;
	/* Generated code has no rules, and usually has frame pointers. Elsewhere, guessing would skip callers. */
	return place.mapping && pl_mapped_file_is_anonymous(place.mapping->file) &&
	       pl_unwind_step(unwinder, &rule) == PL_UNWOUND_CALLER &&
	       pl_tasks_find_mapping(stacks->tasks, sample->pid, unwinder->ip);
}

/* For --call-graph dwarf. */
static void add_unwound(struct pl_stacks *stacks, const struct pl_sample *sample, struct pl_unwinder *unwinder)
{
	const struct pl_stack_piece copy = { unwinder->sp, sample->user_stack_size, sample->user_stack };
	u32 depth = 0;

	unwinder->pieces = &copy;
	unwinder->piece_count = 1;
	unwinder->inputs = NULL;
	do
		add_frame(stacks, sample->pid, unwinder->ip, PERF_CONTEXT_USER, unwinder->is_return);
	while (++depth < MAX_UNWOUND_FRAMES && step(stacks, sample, unwinder));
	unwinder->pieces = NULL;
}

static void count_sample(struct pl_stacks *stacks, const struct pl_sample *sample, const struct pl_frame *innermost)
{
	if (!pl_sample_is_profile(sample))
		return;
	stacks->samples++;
	stacks->unnamed_samples += innermost->is_generated && !innermost->symbol;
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
	if (unwinds)
		add_unwound(stacks, sample, &unwinder);
	if (stacks->frames->len == 0 && (sample->has & PERF_SAMPLE_IP))
		add_frame(stacks, sample->pid, sample->ip, context_of(sample), false);
	if (stacks->frames->len)
		count_sample(stacks, sample, &g_array_index(stacks->frames, struct pl_frame, 0));
	*count = stacks->frames->len;
	return (const struct pl_frame *)stacks->frames->data;
}

struct pl_frame pl_stacks_of_ip(struct pl_stacks *stacks, const struct pl_sample *sample)
{
	const struct pl_source_place *inlined;

	stacks->time = sample->time;

	struct pl_frame frame = resolve(stacks, sample->pid, sample->ip, context_of(sample), false, &inlined);

	count_sample(stacks, sample, &frame);
	return inlined ? inlined_frame(frame, inlined) : frame;
}

struct pl_frame pl_stacks_innermost(struct pl_stacks *stacks, const struct pl_sample *sample)
{
	bool starts_in_python = sample->callchain_count > 1 && PL_IS_MADE_UP_ADDRESS(sample->callchain[1]);
	size_t count;

	if (sample->has & PERF_SAMPLE_IP && !starts_in_python)
		return pl_stacks_of_ip(stacks, sample);

	const struct pl_frame *frames = pl_stacks_of_sample(stacks, sample, &count);

	return count ? frames[0] : (struct pl_frame){ 0 };
}

const struct pl_frame *pl_stacks_of_addresses(struct pl_stacks *stacks, u32 pid, const u64 *addresses,
					      size_t address_count, size_t *count)
{
	g_array_set_size(stacks->frames, 0);
	add_chain(stacks, (s32)pid, addresses, address_count, PERF_CONTEXT_USER, false, 0);
	*count = stacks->frames->len;
	return (const struct pl_frame *)stacks->frames->data;
}
