#include "stream/stack.h"

#include "stream/stack_files.h"
#include "stream/stack_kernel.h"
#include "symbols/unwind.h"
#include "symbols/lines.h"

#define MAX_UNWOUND_FRAMES 1024
#define MAX_DEFINED_FRAMES (1024 * 1024)
#define CACHE_BITS 12

/* Stacks share most of their frames, so the latest look-ups are kept. */
struct known_frame {
	u64 version; /* of the mappings */
	u64 context;
	bool is_return;
	bool lasts;
	struct pl_frame frame;
	const struct pl_source_place *inlined;
};

struct known_rule {
	const struct pl_binary *binary;
	u64 address;
	struct pl_unwind_rule rule;
};

struct pl_stacks {
	const struct pl_catalog *catalog;
	const struct pl_tasks *tasks;
	struct pl_notes *notes;
	struct pl_stack_files *files;
	struct pl_kernel_names kernel;
	/* The stack that is being made: its process, the versions of the mappings that name it, and its frames. */
	s32 pid;
	u64 version, kernel_version;
	struct pl_frame *frames;
	size_t frame_count, frame_room;
	enum pl_frame_detail detail;
	GHashTable *defined; /* struct pl_frame, by its made-up address */
	GStringChunk *defined_names;
	u64 time; /* of the latest sample */
	u64 samples, unnamed_samples;
	bool said_foreign;
	struct known_frame *known_frames;
	struct known_rule *known_rules;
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
		.defined = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.defined_names = g_string_chunk_new(4096),
		.known_frames = g_new0(struct known_frame, 1 << CACHE_BITS),
		.known_rules = g_new0(struct known_rule, 1 << CACHE_BITS),
	};
	return stacks;
}

void pl_stacks_free(struct pl_stacks *stacks)
{
	if (!stacks)
		return;
	pl_stack_files_free(stacks->files);
	pl_kernel_names_clear(&stacks->kernel);
	g_free(stacks->frames);
	g_hash_table_unref(stacks->defined);
	g_string_chunk_free(stacks->defined_names);
	g_free(stacks->known_frames);
	g_free(stacks->known_rules);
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

static void append(struct pl_stacks *stacks, const struct pl_frame *frame)
{
	if (G_UNLIKELY(stacks->frame_count == stacks->frame_room)) {
		stacks->frame_room = MAX(2 * stacks->frame_room, 64);
		stacks->frames = g_renew(struct pl_frame, stacks->frames, stacks->frame_room);
	}
	stacks->frames[stacks->frame_count++] = *frame;
}

static void start_stack(struct pl_stacks *stacks, s32 pid)
{
	stacks->frame_count = 0;
	stacks->pid = pid;
	stacks->version = pl_tasks_mappings_version(stacks->tasks, pid);
	stacks->kernel_version = pl_tasks_mappings_version(stacks->tasks, PL_KERNEL_PID);
}

static u32 cache_slot(u64 key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS);
}

G_GNUC_NO_INLINE static void add_inlined(struct pl_stacks *stacks, const struct known_frame *known)
{
	for (const struct pl_source_place *place = known->inlined; place->function; place++) {
		const struct pl_frame frame = inlined_frame(known->frame, place);

		append(stacks, &frame);
	}
}

G_GNUC_NO_INLINE static void learn_frame(struct pl_stacks *stacks, struct known_frame *known, u64 ip, u64 context,
					 bool is_return)
{
	struct pl_frame *frame = &known->frame;

	*frame = resolve(stacks, stacks->pid, ip, context, is_return, &known->inlined);
	known->context = context;
	known->is_return = is_return;
	/* Generated code gets its names as time goes by. A 32-bit kernel's frame depends on both sets of mappings. */
	known->lasts = frame->dso && !frame->is_generated && frame->is_kernel == is_kernel_address(ip);
}

static void add_frame(struct pl_stacks *stacks, u64 ip, u64 context, bool is_return)
{
	u64 version = is_kernel_address(ip) ? stacks->kernel_version : stacks->version;
	struct known_frame *known = &stacks->known_frames[cache_slot(ip + (version << 32))];

	if (!known->lasts || known->frame.ip != ip || known->version != version || known->context != context ||
	    known->is_return != is_return) {
		learn_frame(stacks, known, ip, context, is_return);
		known->version = version;
	}
	if (known->inlined)
		add_inlined(stacks, known);
	append(stacks, &known->frame);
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
static void add_leaf_caller(struct pl_stacks *stacks, u64 ip, u64 link)
{
	struct place place = locate(stacks, stacks->pid, ip);
	Dwarf_Frame *rule = place.binary ? pl_binary_frame(place.binary, place.address) : NULL;

	if (rule && pl_unwind_returns_through(rule, pl_arch_by_name(stacks->catalog->host.arch)->link_register))
		add_frame(stacks, link, PERF_CONTEXT_USER, true);
}

/* @link is the link register at the first user address, or 0. */
static void add_chain(struct pl_stacks *stacks, const u64 *chain, size_t count, u64 context, bool kernel_only, u64 link)
{
	bool is_return = false;

	for (size_t i = 0; i < count; i++) {
		if (chain[i] >= PERF_CONTEXT_MAX) {
			context = chain[i];
			is_return = false;
		} else if (PL_IS_MADE_UP_ADDRESS(chain[i])) {
			const struct pl_frame frame = made_up_frame(stacks, chain[i]);

			append(stacks, &frame);
		} else if (chain[i] != 0 && (is_kernel_address(chain[i]) || !kernel_only)) {
			is_return = is_return && is_kernel_address(chain[i]) == is_kernel_address(chain[i - 1]);
			add_frame(stacks, chain[i], context, is_return);
			is_return = true;
			if (link && context == PERF_CONTEXT_USER) {
				add_leaf_caller(stacks, chain[i], link);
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

static const struct pl_unwind_rule *rule_at(struct pl_stacks *stacks, const struct place *place)
{
	static const struct pl_unwind_rule without_file = { .kind = PL_RULE_FRAME_POINTER };
	struct known_rule *known = &stacks->known_rules[cache_slot(place->address + (uintptr_t)place->binary)];

	if (!place->binary)
		return &without_file;
	if (known->binary != place->binary || known->address != place->address)
		*known = (struct known_rule){ place->binary, place->address,
					      pl_unwind_rule_at(place->binary, place->address) };
	return &known->rule;
}

static bool step(struct pl_stacks *stacks, const struct pl_sample *sample, struct pl_unwinder *unwinder)
{
	struct place place = locate(stacks, sample->pid, unwinder->ip - unwinder->is_return);

	if (sample->user_registers.abi != PERF_SAMPLE_REGS_ABI_64) {
		if (!stacks->said_foreign)
			pl_note(stacks->notes,
				"the stacks of 32-bit programs are not unwound; record them with --call-graph fp");
		stacks->said_foreign = true;
		return false;
	}

	const struct pl_unwind_rule *rule = rule_at(stacks, &place);

	if (rule->kind != PL_RULE_FRAME_POINTER)
		return pl_unwind_step(unwinder, rule) == PL_UNWOUND_CALLER;
	/* Generated code has no rules, and usually has frame pointers. Elsewhere, guessing would skip callers. */
	return place.mapping && pl_mapped_file_is_anonymous(place.mapping->file) &&
	       pl_unwind_step(unwinder, rule) == PL_UNWOUND_CALLER &&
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
		add_frame(stacks, unwinder->ip, PERF_CONTEXT_USER, unwinder->is_return);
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
	start_stack(stacks, sample->pid);
	add_chain(stacks, sample->callchain, sample->callchain_count, context_of(sample), unwinds,
		  link_register_of(stacks, sample));
	if (unwinds)
		add_unwound(stacks, sample, &unwinder);
	if (stacks->frame_count == 0 && (sample->has & PERF_SAMPLE_IP))
		add_frame(stacks, sample->ip, context_of(sample), false);
	if (stacks->frame_count)
		count_sample(stacks, sample, stacks->frames);
	*count = stacks->frame_count;
	return stacks->frames;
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
	start_stack(stacks, (s32)pid);
	add_chain(stacks, addresses, address_count, PERF_CONTEXT_USER, false, 0);
	*count = stacks->frame_count;
	return stacks->frames;
}
