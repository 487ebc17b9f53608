/*
 * A struct of fixed size is copied straight into the ring. Anything that has to be measured or filtered first is staged
 * in scratch memory, with RAW pointing at the record and SIZE holding its length so far.
 */
#include "link/send.h"

#include <errno.h>

#include "link/memory.h"
#include "link/stacks.h"

#define RAW BPF_REG_6
#define SIZE BPF_REG_7
#define SOURCE BPF_REG_8

#define MAX_TRACEPOINT_SIZE 8192
#define MAX_MARK_NAME 256
#define MAX_LOADED_STRUCT 512

void pl_send_prepare(const struct pl_caller *caller, struct pl_asm *code, const struct pl_channel *channel, s16 context)
{
	struct pl_linker *linker = caller->linker;
	const struct pl_caller inside = pl_caller_inside(caller);

	if (caller->announces) {
		pl_asm_set(code, BPF_REG_1, channel->id);
		pl_asm_call(code, linker->routines->announce);
	}
	if (channel->max_frames) {
		pl_stacks_take_for(&inside, code, context, channel);
		pl_asm_mov(code, BPF_REG_4, BPF_REG_0);
	} else {
		pl_asm_set(code, BPF_REG_4, 0);
	}
}

/* Inlining is faster. But the routine's variables would then take up stack while a user stack is being copied too. */
static void use_routine(struct pl_asm *code, const struct pl_channel *channel, const struct pl_asm *routine,
			const struct pl_asm *after_copy)
{
	if (channel->event->stack_copier == PL_COPIED_BY_BPF)
		pl_asm_call(code, after_copy);
	else
		pl_asm_inline(code, routine, NULL, NULL);
}

void pl_send_record(const struct pl_caller *caller, struct pl_asm *code, const struct pl_channel *channel)
{
	use_routine(code, channel, caller->linker->routines->send, caller->linker->routines->send_after_copy);
}

/* Sets RAW to scratch memory and SIZE to @size. As in a sample, the record starts 4 bytes past a word. */
static void stage(struct pl_linker *linker, struct pl_asm *code, u32 size, u32 max_size)
{
	pl_linker_region(linker, code, 4 + max_size + 8, "staging");
	pl_asm_address(code, RAW, BPF_REG_0, 4);
	pl_asm_set(code, SIZE, size);
}

/* Ends the function. */
static void send_raw(const struct pl_caller *caller, struct pl_asm *code, const struct pl_channel *channel, s16 context)
{
	if (channel->filter) {
		pl_label keep = pl_asm_label(code);

		pl_asm_mov(code, BPF_REG_1, RAW);
		pl_asm_mov(code, BPF_REG_2, SIZE);
		pl_asm_call(code, channel->filter);
		pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, keep);
		pl_counter_increment(&caller->linker->codegen->counters, code, channel->filtered);
		pl_asm_return(code, 0);
		pl_asm_place(code, keep);
	}
	pl_send_prepare(caller, code, channel, context);

	/* A copied tracepoint's record has its common fields already, and a payload with no type has none. */
	bool needs_common_fields = channel->event->fields && !channel->event->format;

	pl_asm_set(code, BPF_REG_1, needs_common_fields ? channel->id : channel->id | PL_ID_UNTYPED);
	pl_asm_mov(code, BPF_REG_2, RAW);
	pl_asm_mov(code, BPF_REG_3, SIZE);
	pl_send_record(caller, code, channel);
	pl_asm_exit(code);
}

static void point_at_end(struct pl_asm *code)
{
	pl_asm_mov(code, BPF_REG_1, RAW);
	pl_asm_alu(code, BPF_ADD, BPF_REG_1, SIZE);
}

/*
 * As many bytes as the register @length says have been put at the end. With a @locator, the field at that offset gets
 * their place in the kernel's __data_loc form: the length in its upper half, and their offset in the lower.
 */
static void take_appended(struct pl_asm *code, u8 length, u32 locator)
{
	if (locator) {
		pl_asm_mov(code, BPF_REG_1, length);
		pl_asm_alu_imm(code, BPF_LSH, BPF_REG_1, 16);
		pl_asm_alu(code, BPF_OR, BPF_REG_1, SIZE);
		pl_asm_address(code, BPF_REG_2, RAW, (s32)locator);
		pl_asm_store(code, 4, BPF_REG_2, 0, BPF_REG_1);
	}
	pl_asm_alu(code, BPF_ADD, SIZE, length);
}

/* The string that r3 points to, in the kernel's memory or the user's. */
static void append_text(struct pl_linker *linker, struct pl_asm *code, u32 capacity, u32 locator)
{
	point_at_end(code);
	pl_asm_set(code, BPF_REG_2, capacity);
	pl_linker_read_marked(linker, code);
	pl_code_clamp(code, BPF_REG_0, capacity);
	take_appended(code, BPF_REG_0, locator);
}

static void append_variable(struct pl_asm *code, const struct pl_record_layout_variable *variable)
{
	u8 length = variable->is_string ? BPF_REG_0 : BPF_REG_9;

	pl_asm_address(code, BPF_REG_3, SOURCE, (s32)variable->source);
	point_at_end(code);
	if (variable->is_string) {
		pl_asm_set(code, BPF_REG_2, variable->capacity);
		pl_asm_helper(code, BPF_FUNC_probe_read_kernel_str);
		pl_code_clamp(code, length, variable->capacity);
	} else {
		pl_label empty = pl_asm_label(code);

		pl_asm_load(code, 4, length, BPF_REG_3, 0);
		pl_code_clamp(code, length, variable->capacity);
		/* Tests a copy that the verifier cannot tie to the length, so that the two branches join again. */
		pl_asm_mov(code, BPF_REG_0, length);
		pl_asm_alu_imm(code, BPF_LSH, BPF_REG_0, 1);
		pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, empty);
		pl_asm_mov(code, BPF_REG_2, length);
		pl_asm_alu_imm(code, BPF_ADD, BPF_REG_3, sizeof(u32));
		pl_asm_helper(code, BPF_FUNC_probe_read_kernel);
		pl_asm_place(code, empty);
	}
	take_appended(code, length, variable->locator);
}

static void load_words(struct pl_asm *code, const struct pl_record_layout *layout)
{
	for (u32 i = 0; i < layout->word_count; i++) {
		const struct pl_record_layout_word *word = &layout->words[i];

		pl_asm_load(code, 8, BPF_REG_1, SOURCE, (s16)word->source);
		if (word->mask != UINT64_MAX) {
			pl_asm_set(code, BPF_REG_2, word->mask);
			pl_asm_alu(code, BPF_AND, BPF_REG_1, BPF_REG_2);
		}
		pl_asm_store(code, 8, RAW, (s16)(PL_RAW_HEADER_SIZE + i * 8), BPF_REG_1);
	}
}

/* Through a helper, which takes any alignment and does not mind holes that were never written. */
static void read_words(struct pl_asm *code, const struct pl_record_layout *layout)
{
	const struct pl_record_layout_word *words = layout->words;

	for (u32 first = 0, end; first < layout->word_count; first = end) {
		u64 used = words[first].mask;

		for (end = first + 1; end < layout->word_count && words[end].source == words[end - 1].source + 8; end++)
			used |= words[end].mask;
		if (used)
			pl_code_copy(code, RAW, (s32)(PL_RAW_HEADER_SIZE + first * 8), SOURCE, (s32)words[first].source,
				     MIN(words[end - 1].source + 8, layout->source->size) - words[first].source);
	}
	for (u32 i = 0; i < layout->word_count; i++)
		pl_code_mask(code, RAW, PL_RAW_HEADER_SIZE + i * 8, words[i].mask);
}

static void copy_words(struct pl_asm *code, const struct pl_record_layout *layout, bool is_padded)
{
	if (is_padded && layout->source->size <= MAX_LOADED_STRUCT)
		load_words(code, layout);
	else
		read_words(code, layout);
}

/* Without a stack, only the raw record's size lies between a sample's origin and that record. */
static void replace_ids(struct pl_asm *code, s16 ids)
{
	const s16 origin = -(s16)(sizeof(u32) + sizeof(struct pl_ring_sample_origin));

	pl_asm_load(code, 8, BPF_REG_1, PL_FP, ids);
	pl_asm_store(code, 8, RAW, origin, BPF_REG_1);
	pl_asm_alu_imm(code, BPF_RSH, BPF_REG_1, 32);
	pl_asm_store(code, 4, RAW, 4, BPF_REG_1);
}

/* @ids is a slot with those of the thread that the event is about, or 0 for the current one. */
static void send_directly(const struct pl_caller *caller, struct pl_asm *code, const struct pl_channel *channel,
			  s16 context, bool is_padded, s16 ids)
{
	s16 source = pl_asm_alloc(code, 8), ticket = pl_asm_alloc(code, sizeof(struct pl_ticket));
	pl_label lost = pl_asm_label(code);

	pl_asm_store(code, 8, PL_FP, source, BPF_REG_1);
	pl_send_prepare(caller, code, channel, context);
	pl_asm_address(code, BPF_REG_1, PL_FP, ticket);
	pl_asm_set(code, BPF_REG_2, channel->id);
	pl_asm_set(code, BPF_REG_3, channel->layout->max_size);
	use_routine(code, channel, caller->linker->routines->begin, caller->linker->routines->begin_after_copy);
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, lost);
	pl_asm_mov(code, RAW, BPF_REG_0);
	if (ids)
		replace_ids(code, ids);
	pl_asm_load(code, 8, SOURCE, PL_FP, source);
	copy_words(code, channel->layout, is_padded);
	pl_asm_address(code, BPF_REG_1, PL_FP, ticket);
	pl_asm_inline(code, caller->linker->routines->commit, NULL, NULL);
	pl_asm_return(code, 0);
	pl_asm_place(code, lost);
	pl_asm_return(code, -ENOSPC);
}

const struct pl_asm *pl_send_struct(const struct pl_caller *caller, const struct pl_channel *channel, bool is_padded)
{
	struct pl_asm *code =
		pl_linker_function(caller, channel, "%s %s", is_padded ? "emit" : "submit", channel->event->name);
	const struct pl_record_layout *layout = channel->layout;

	if (code->ops->len)
		return code;

	s16 context = pl_linker_keep_context(caller, code);

	if (!layout->variable_count && !channel->filter) {
		send_directly(caller, code, channel, context, is_padded, 0);
		return code;
	}
	pl_asm_mov(code, SOURCE, BPF_REG_1);
	stage(caller->linker, code, layout->stored->size, layout->max_size);
	pl_asm_store_imm(code, 4, RAW, 8, 0);
	copy_words(code, layout, is_padded);
	for (u32 i = 0; i < layout->variable_count; i++)
		append_variable(code, &layout->variables[i]);
	send_raw(caller, code, channel, context);
	return code;
}

const struct pl_asm *pl_send_struct_for(const struct pl_caller *caller, const struct pl_channel *channel)
{
	struct pl_asm *code = pl_linker_function(caller, channel, "submit %s for a thread", channel->event->name);
	struct pl_caller unannounced = *caller;

	if (code->ops->len)
		return code;

	s16 ids = pl_asm_alloc(code, 8);

	pl_asm_store(code, 8, PL_FP, ids, BPF_REG_2);
	unannounced.announces = false;
	send_directly(&unannounced, code, channel, 0, false, ids);
	return code;
}

/* Copies SIZE bytes from SOURCE to RAW. */
static void copy_payload(struct pl_asm *code)
{
	pl_asm_mov(code, BPF_REG_1, RAW);
	pl_asm_mov(code, BPF_REG_2, SIZE);
	pl_asm_mov(code, BPF_REG_3, SOURCE);
	pl_asm_helper(code, BPF_FUNC_probe_read_kernel);
}

/* A payload may be shorter than its struct, whose rest is then zero. */
static void send_typed_payload(const struct pl_caller *caller, struct pl_asm *code, const struct pl_channel *channel,
			       s16 context, u32 cut_counter)
{
	const struct pl_caller inside = pl_caller_inside(caller);
	u32 size = channel->layout->source->size;
	pl_label fits = pl_asm_label(code);

	pl_linker_region(caller->linker, code, size + 8, "payload");
	pl_asm_mov(code, RAW, BPF_REG_0);
	pl_code_zero(code, RAW, size);
	pl_asm_jump_imm(code, BPF_JLE, SIZE, (s32)size, fits);
	pl_counter_increment(&caller->linker->codegen->counters, code, cut_counter);
	pl_asm_set(code, SIZE, size);
	pl_asm_place(code, fits);
	copy_payload(code);
	pl_asm_mov(code, BPF_REG_1, RAW);
	pl_linker_pass_context(code, context);
	pl_linker_end_with_call(code, pl_send_struct(&inside, channel, true));
}

const struct pl_asm *pl_send_payload(const struct pl_caller *caller, const struct pl_channel *channel, u32 cut_counter)
{
	struct pl_asm *code = pl_linker_function(caller, channel, "output %s", channel->event->name);

	if (code->ops->len)
		return code;

	s16 context = pl_linker_keep_context(caller, code);

	pl_asm_mov(code, SOURCE, BPF_REG_1);
	pl_asm_mov(code, SIZE, BPF_REG_2);
	if (channel->layout) {
		send_typed_payload(caller, code, channel, context, cut_counter);
		return code;
	}
	pl_asm_mov(code, RAW, SOURCE);
	if (channel->filter) {
		pl_code_clamp(code, SIZE, PL_MAX_RAW_SIZE + 1);
		pl_linker_region(caller->linker, code, PL_MAX_RAW_SIZE + 16, "staging");
		pl_asm_mov(code, RAW, BPF_REG_0);
		copy_payload(code);
	}
	send_raw(caller, code, channel, context);
	return code;
}

/* Raises SIZE to the end of what @field locates. */
static void include_located(struct pl_asm *code, const struct pl_member *field)
{
	s16 offset = (s16)(field->bit_offset / 8);
	pl_label inside = pl_asm_label(code);

	pl_asm_load(code, 2, BPF_REG_1, SOURCE, offset);
	pl_asm_load(code, 2, BPF_REG_2, SOURCE, (s16)(offset + 2));
	pl_asm_alu(code, BPF_ADD, BPF_REG_1, BPF_REG_2);
	pl_asm_address(code, BPF_REG_1, BPF_REG_1, field->type->is_relative ? offset + 4 : 0);
	pl_asm_jump(code, BPF_JLE, BPF_REG_1, SIZE, inside);
	pl_asm_mov(code, SIZE, BPF_REG_1);
	pl_asm_place(code, inside);
}

/* For a program, the kernel puts a pointer where the common fields belong. */
static void fill_common_fields(struct pl_asm *code, const struct pl_event *event)
{
	pl_asm_store_imm(code, 4, RAW, 0, (s32)event->attr.config);
	pl_asm_helper(code, BPF_FUNC_get_current_pid_tgid);
	pl_asm_store(code, 4, RAW, 4, BPF_REG_0);
}

/* The runtime's samples have no period. It comes just before the raw record's size, so both move into that record. */
static void send_with_period(const struct pl_caller *caller, struct pl_asm *code, const struct pl_channel *channel)
{
	u32 size = PL_ROUND_UP(channel->event->fields->size, 8), padded = size + 4;
	s16 source = pl_asm_alloc(code, 8), ticket = pl_asm_alloc(code, sizeof(struct pl_ticket));
	pl_label lost = pl_asm_label(code);

	pl_asm_store(code, 8, PL_FP, source, BPF_REG_1);
	pl_send_prepare(caller, code, channel, 0);
	pl_asm_address(code, BPF_REG_1, PL_FP, ticket);
	pl_asm_set(code, BPF_REG_2, channel->id | PL_ID_UNTYPED);
	pl_asm_set(code, BPF_REG_3, sizeof(u64) + padded);
	pl_asm_inline(code, caller->linker->routines->begin, NULL, NULL);
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, lost);
	pl_asm_store_imm(code, 8, BPF_REG_0, -4, 1);
	pl_asm_store_imm(code, 4, BPF_REG_0, 4, (s32)padded);
	pl_asm_address(code, RAW, BPF_REG_0, sizeof(u64));
	fill_common_fields(code, channel->event);
	pl_asm_load(code, 8, SOURCE, PL_FP, source);
	/* In halves, because the record starts 4 bytes past a word. */
	for (u32 offset = 8; offset < size; offset += 4) {
		pl_asm_load(code, 4, BPF_REG_1, SOURCE, (s16)offset);
		pl_asm_store(code, 4, RAW, (s16)offset, BPF_REG_1);
	}
	pl_asm_store_imm(code, 4, RAW, (s16)size, 0);
	pl_asm_address(code, BPF_REG_1, PL_FP, ticket);
	pl_asm_inline(code, caller->linker->routines->commit, NULL, NULL);
	pl_asm_return(code, 0);
	pl_asm_place(code, lost);
	pl_asm_return(code, -ENOSPC);
}

const struct pl_asm *pl_send_tracepoint(const struct pl_caller *caller, const struct pl_channel *channel)
{
	struct pl_asm *code = pl_linker_function(caller, channel, "record %s", channel->event->name);
	const struct pl_type *fields = channel->event->fields;

	if (code->ops->len)
		return code;
	if (channel->has_period) {
		send_with_period(caller, code, channel);
		return code;
	}

	s16 context = pl_linker_keep_context(caller, code);

	pl_asm_mov(code, SOURCE, BPF_REG_1);
	stage(caller->linker, code, MAX(fields->size, 8), MAX(fields->size, MAX_TRACEPOINT_SIZE));
	for (u32 i = 0; i < fields->count; i++)
		if (fields->members[i].type->kind == PL_TYPE_STRING ||
		    fields->members[i].type->kind == PL_TYPE_SEQUENCE)
			include_located(code, &fields->members[i]);
	pl_code_clamp(code, SIZE, MAX_TRACEPOINT_SIZE);
	copy_payload(code);
	fill_common_fields(code, channel->event);
	send_raw(caller, code, channel, context);
	return code;
}

/* For %.*s: the text at r3, of at most as many bytes as the argument at @length says. */
static void append_counted_text(struct pl_linker *linker, struct pl_asm *code, s16 length)
{
	point_at_end(code);
	/* As in C, a negative length sets no limit. */
	pl_asm_load(code, 4, BPF_REG_2, SOURCE, length);
	pl_code_clamp(code, BPF_REG_2, PL_PRINT_MAX_STRING - 1);
	pl_asm_alu_imm(code, BPF_ADD, BPF_REG_2, 1);
	pl_linker_read_marked(linker, code);
	pl_code_clamp(code, BPF_REG_0, PL_PRINT_MAX_STRING);
	take_appended(code, BPF_REG_0, 0);
}

const struct pl_asm *pl_send_print(const struct pl_caller *caller, const struct pl_declared *print)
{
	struct pl_asm *code = pl_linker_function(caller, NULL, "print %u", print->format);
	const struct pl_print_format *format = caller->linker->codegen->formats->pdata[print->format];
	u32 size = PL_RAW_HEADER_SIZE + format->argument_count * 8, max_size = size;

	if (code->ops->len)
		return code;

	s16 context = pl_linker_keep_context(caller, code);

	for (u32 i = 0; i < format->argument_count; i++)
		max_size += format->pieces[i].letter == 's' ? PL_PRINT_MAX_STRING : 0;
	pl_asm_mov(code, SOURCE, BPF_REG_1);
	stage(caller->linker, code, size, max_size);
	pl_asm_store_imm(code, 4, RAW, 8, (s32)print->format);
	for (u32 i = 0; i < format->argument_count; i++) {
		pl_asm_load(code, 8, BPF_REG_3, SOURCE, (s16)(i * 8));
		pl_asm_store(code, 8, RAW, (s16)(PL_RAW_HEADER_SIZE + i * 8), BPF_REG_3);
		if (i && format->pieces[i - 1].letter == '*')
			append_counted_text(caller->linker, code, (s16)((i - 1) * 8));
		else if (format->pieces[i].letter == 's')
			append_text(caller->linker, code, PL_PRINT_MAX_STRING, 0);
	}
	send_raw(caller, code, print->channel, context);
	return code;
}

const struct pl_asm *pl_send_mark(const struct pl_caller *caller, const struct pl_channel *channel)
{
	struct pl_asm *code = pl_linker_function(caller, channel, "send %s", channel->event->name);
	const struct pl_type *fields = channel->event->fields;
	bool has_value = fields->count > 1;

	if (code->ops->len)
		return code;
	pl_asm_mov(code, SOURCE, BPF_REG_1);
	if (has_value)
		pl_asm_mov(code, BPF_REG_9, BPF_REG_2);
	stage(caller->linker, code, fields->size, fields->size + MAX_MARK_NAME);
	for (u32 offset = 8; offset < fields->size; offset += 4)
		pl_asm_store_imm(code, 4, RAW, (s16)offset, 0);
	if (has_value)
		pl_asm_store(code, 8, RAW, (s16)(fields->members[1].bit_offset / 8), BPF_REG_9);
	pl_asm_mov(code, BPF_REG_3, SOURCE);
	append_text(caller->linker, code, MAX_MARK_NAME, fields->members[0].bit_offset / 8);
	send_raw(caller, code, channel, 0);
	return code;
}
