#include "probe/args/syscall_record.h"

#include "bpf/tracepoint_link.h"
#include "model/catalog.h"
#include "object/script.h"
#include "probe/syscall.h"
#include "probe/tracepoint.h"
#include "syscall/table.h"

#include "runtime/shared.h"

#define CONTEXT BPF_REG_6
#define RECORD BPF_REG_8
#define END BPF_REG_9

#define ENTER_PREFIX "sys_enter_"
#define EXIT_PREFIX "sys_exit_"
#define STRING_PREFIX "__"
#define STRING_SUFFIX "_val"

/* After the common fields comes the call's number, and then a word for each argument, or one for the result. */
#define NUMBER_OFFSET 8
#define WORDS_OFFSET 16

/* Offsets into the record. */
struct copied_argument {
	s16 locator;
	s16 pointer;
};

struct layout {
	struct pl_own_record record;
	int number;
	u32 fixed_size;
	u32 word_count;
	bool copies_buffers; /* and not strings: the argument after the pointer is the size */
	u32 copied_count;
	struct copied_argument copied[PL_SYSCALL_MAX_ARGUMENTS];
};

static const struct layout *layout_of(const struct pl_own_record *record)
{
	return pl_container_of(record, const struct layout, record);
}

bool pl_syscall_record_is_string(const char *field)
{
	return g_str_has_prefix(field, STRING_PREFIX) && g_str_has_suffix(field + strlen(STRING_PREFIX), STRING_SUFFIX);
}

static void copy_words(struct pl_asm *code, u8 from, s16 offset, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		pl_asm_load(code, 8, BPF_REG_0, from, (s16)(offset + 8 * i));
		pl_asm_store(code, 8, RECORD, (s16)(WORDS_OFFSET + 8 * i), BPF_REG_0);
	}
}

static void fill_fixed_part(const struct layout *layout, const struct pl_site *site, struct pl_asm *code)
{
	if (!site->syscall.name) {
		pl_asm_load(code, 4, BPF_REG_0, CONTEXT, NUMBER_OFFSET);
		pl_asm_store(code, 8, RECORD, NUMBER_OFFSET, BPF_REG_0);
		copy_words(code, CONTEXT, WORDS_OFFSET, layout->word_count);
		return;
	}
	pl_asm_store_imm(code, 8, RECORD, NUMBER_OFFSET, layout->number);
	if (site->syscall.at_exit) {
		pl_syscall_fetch_result(site, code, BPF_REG_0);
		pl_asm_store(code, 8, RECORD, WORDS_OFFSET, BPF_REG_0);
		return;
	}

	u32 frame = code->frame;
	s16 arguments = pl_asm_alloc(code, 8 * layout->word_count);

	pl_syscall_fetch_arguments(site, code, arguments, layout->word_count);
	copy_words(code, PL_FP, arguments, layout->word_count);
	/* The script gets that stack back. */
	code->frame = frame;
}

static void append_argument(const struct layout *layout, const struct copied_argument *argument,
			    const struct pl_routines *routines, struct pl_asm *code)
{
	pl_asm_mov(code, BPF_REG_1, RECORD);
	pl_asm_alu(code, BPF_ADD, BPF_REG_1, END);
	pl_asm_load(code, 8, BPF_REG_2, RECORD, argument->pointer);
	if (layout->copies_buffers)
		pl_asm_load(code, 8, BPF_REG_3, RECORD, (s16)(argument->pointer + 8));
	pl_asm_call(code, layout->copies_buffers ? routines->copy_buffer_argument : routines->copy_string_argument);
	pl_asm_store(code, 2, RECORD, argument->locator, END);
	pl_asm_store(code, 2, RECORD, (s16)(argument->locator + 2), BPF_REG_0);
	pl_asm_alu(code, BPF_ADD, END, BPF_REG_0);
}

static void make_record(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	const struct layout *layout = layout_of(site->own_record);

	fill_fixed_part(layout, site, code);
	pl_asm_set(code, END, layout->fixed_size);
	for (u32 i = 0; i < layout->copied_count; i++)
		append_argument(layout, &layout->copied[i], context->routines, code);
}

static void fault_in(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	const struct layout *layout = site->data;

	for (u32 i = 0; i < layout->copied_count; i++) {
		pl_asm_load(code, 8, BPF_REG_1, CONTEXT, layout->copied[i].pointer);
		if (layout->copies_buffers)
			pl_asm_load(code, 8, BPF_REG_2, CONTEXT, (s16)(layout->copied[i].pointer + 8));
		pl_asm_call(code, layout->copies_buffers ? context->routines->fault_in_buffer
							 : context->routines->fault_in_string);
	}
}

static void add_fault_in_site(const struct pl_site *site, struct layout *layout)
{
	struct pl_site *before = pl_site_add(site->probe, &pl_attach_tracepoint, "%s", site->name);

	before->tracepoint = g_strdup(site->tracepoint);
	before->attr.type = BPF_PROG_TYPE_TRACEPOINT;
	before->attr.flags = BPF_F_SLEEPABLE;
	before->result = PL_TRACEPOINT_PASS;
	before->runs_only_fetch = before->only_faults_in = true;
	before->fetch = fault_in;
	before->data = layout;
}

void pl_syscall_record_fault_in(struct pl_probe_env *env, struct pl_probe *probe, const char *name)
{
	const struct pl_syscall *call = pl_syscall_by_name(PL_ABI_NATIVE, name);
	struct layout *layout = pl_types_alloc(env->types, sizeof(*layout));

	for (u32 i = 0; call && i < MIN(probe->argument_count, PL_SYSCALL_ARGS); i++)
		if (probe->used_arguments >> i & 1 &&
		    (call->args[i].kind == PL_ARG_PATH || call->args[i].kind == PL_ARG_STRING))
			layout->copied[layout->copied_count++].pointer = (s16)(WORDS_OFFSET + i * sizeof(u64));
	if (!layout->copied_count)
		return;

	g_autofree char *tracepoint = g_strconcat("syscalls:" ENTER_PREFIX, name, NULL);
	const struct pl_site *reader = probe->sites->pdata[probe->sites->len - 1];

	add_fault_in_site(&(struct pl_site){ .probe = probe, .name = reader->name, .tracepoint = tracepoint }, layout);
}

/* The format does not tell them from strings. */
static bool takes_buffer(const char *call)
{
	static const char *const calls[] = {
		"write", "pwrite64", "mq_timedsend", "sethostname", "setdomainname", NULL
	};

	return g_strv_contains(calls, call);
}

static void read_fields(struct layout *layout, const struct pl_type *fields, bool needs_strings)
{
	layout->fixed_size = MAX(fields->size, WORDS_OFFSET);
	for (const struct pl_member *field = fields->members; field < fields->members + fields->count; field++) {
		s16 offset = (s16)(field->bit_offset / 8);

		if (!pl_syscall_record_is_string(field->name)) {
			layout->word_count += offset >= WORDS_OFFSET;
			continue;
		}

		const char *start = field->name + strlen(STRING_PREFIX);
		g_autofree char *name = g_strndup(start, strlen(start) - strlen(STRING_SUFFIX));
		struct pl_member pointer;

		if (needs_strings && pl_type_find(fields, name, &pointer))
			layout->copied[layout->copied_count++] =
				(struct copied_argument){ offset, (s16)(pointer.bit_offset / 8) };
	}
	layout->record =
		(struct pl_own_record){ layout->fixed_size + layout->copied_count * PL_ARGUMENT_ROOM, make_record };
}

static const char *call_of(const char *tracepoint)
{
	return tracepoint + strlen(g_str_has_prefix(tracepoint, EXIT_PREFIX) ? EXIT_PREFIX : ENTER_PREFIX);
}

bool pl_syscall_record_is_exact(const char *name, const struct pl_type *fields)
{
	if (!g_str_has_prefix(name, ENTER_PREFIX) && !g_str_has_prefix(name, EXIT_PREFIX))
		return false;
	if (!fields->count || fields->count > 1 + PL_SYSCALL_MAX_ARGUMENTS)
		return false;
	if (strcmp(fields->members[0].name, "__syscall_nr") != 0 || fields->members[0].bit_offset != 8 * NUMBER_OFFSET)
		return false;
	for (u32 i = 1; i < fields->count; i++)
		if (pl_syscall_record_is_string(fields->members[i].name) ||
		    fields->members[i].bit_offset != 8 * WORDS_OFFSET + 64 * (i - 1))
			return false;
	return pl_syscall_number(PL_ABI_NATIVE, call_of(name)) >= 0;
}

bool pl_syscall_record_adapt(struct pl_probe_env *env, struct pl_site *site, const char *name, const char *format,
			     struct pl_syscall_record_use use, GError **error)
{
	bool at_exit = g_str_has_prefix(name, EXIT_PREFIX);
	const char *call = call_of(name);
	const struct pl_type *fields = pl_type_from_format(env->types, format, NULL, error);

	if (!fields)
		return false;

	struct layout *layout = pl_types_alloc(env->types, sizeof(*layout));

	*layout = (struct layout){ .number = pl_syscall_number(PL_ABI_NATIVE, call),
				   .copies_buffers = takes_buffer(call) };
	read_fields(layout, fields, use.needs_strings);
	site->preemptible = env->preemption.in_tracepoints;
	if ((env->avoids_raw_tracepoints || use.wants_dispatcher) && !use.needs_real_context && layout->number >= 0 &&
	    env->dispatched_tracepoints < PL_MAX_DISPATCHED_TRACEPOINTS) {
		env->dispatched_tracepoints++;
		pl_syscall_site_dispatch(env, site, call, at_exit);
		/* The tracepoint leaves out the calls of 32-bit programs. */
		site->syscall.only_native = true;
	}
	if (site->syscall.name || layout->copied_count) {
		site->own_record = &layout->record;
		site->fakes_context = true;
	}
	if (layout->copied_count)
		add_fault_in_site(site, layout);
	return true;
}
