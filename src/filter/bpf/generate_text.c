/*
 * Matches a glob without a loop. The stars cut it into segments, and each segment has code for every position that it
 * could start at. The first position that fits is always good enough, so nothing ever goes back.
 */
#include "filter/bpf/generate.h"

#define WINDOW PL_SCRATCH_SIZE

struct matcher {
	const struct pl_access_code *out;
	const struct pl_datum *datum;
	u32 size; /* the text ends here at the latest */
	pl_label yes, no;
};

static u32 size_of_text(const struct pl_datum *datum)
{
	if (datum->kind == PL_DATUM_COMM)
		return WINDOW;
	return datum->field.type->kind == PL_TYPE_CHARS ? datum->field.type->size : UINT16_MAX;
}

bool pl_text_can_be_generated(const struct pl_predicate *test)
{
	for (u32 i = 0; i < test->glob->count; i++)
		if (test->glob->tokens[i].follows_star)
			return size_of_text(&test->datum) <= WINDOW;
	return true;
}

/* Sets r3 to where the field's text starts in the record, and r2 to its room. Goes to @none if it has no place. */
static void locate_text(const struct pl_access_code *out, const struct pl_member *field, pl_label none)
{
	struct pl_asm *code = out->code;
	u32 offset = field->bit_offset / 8;

	if (field->type->kind == PL_TYPE_CHARS) {
		pl_asm_set(code, BPF_REG_3, offset);
		pl_asm_set(code, BPF_REG_2, field->type->size);
		return;
	}
	pl_asm_jump_imm(code, BPF_JLT, PL_REG_RAW_SIZE, (s32)(offset + sizeof(u32)), none);
	pl_access_read(out, PL_REG_RAW, offset, sizeof(u32));
	pl_asm_mov(code, BPF_REG_2, BPF_REG_0);
	pl_asm_alu_imm(code, BPF_RSH, BPF_REG_2, 16);
	pl_asm_mov(code, BPF_REG_3, BPF_REG_0);
	pl_asm_alu_imm(code, BPF_AND, BPF_REG_3, UINT16_MAX);
	if (field->type->is_relative)
		pl_asm_alu_imm(code, BPF_ADD, BPF_REG_3, (s32)(offset + sizeof(u32)));
	pl_asm_store_imm(code, sizeof(u64), PL_FP, out->scratch, 0);
}

static void lower_to(struct pl_asm *code, u8 reg, u8 limit)
{
	pl_label fits = pl_asm_label(code);

	pl_asm_jump(code, BPF_JSLE, reg, limit, fits);
	pl_asm_mov(code, reg, limit);
	pl_asm_place(code, fits);
}

/* Copies the text from @position on to the scratch space. What is past its room, or past the record, reads as NUL. */
static void load_window(const struct matcher *matcher, u32 position)
{
	struct pl_asm *code = matcher->out->code;
	s16 window = matcher->out->scratch;
	pl_label done = pl_asm_label(code);

	if (matcher->datum->kind == PL_DATUM_COMM) {
		pl_asm_address(code, BPF_REG_1, PL_FP, window);
		pl_asm_set(code, BPF_REG_2, WINDOW);
		pl_asm_helper(code, BPF_FUNC_get_current_comm);
		return;
	}
	for (u32 i = 0; i < WINDOW; i += sizeof(u64))
		pl_asm_store_imm(code, sizeof(u64), PL_FP, (s16)(window + i), 0);
	locate_text(matcher->out, &matcher->datum->field, done);
	pl_asm_mov(code, BPF_REG_1, PL_REG_RAW_SIZE);
	pl_asm_alu(code, BPF_SUB, BPF_REG_1, BPF_REG_3);
	lower_to(code, BPF_REG_2, BPF_REG_1);
	pl_asm_alu_imm(code, BPF_SUB, BPF_REG_2, (s32)position);
	pl_asm_jump_imm(code, BPF_JSLE, BPF_REG_2, 0, done);
	pl_asm_set(code, BPF_REG_1, WINDOW);
	lower_to(code, BPF_REG_2, BPF_REG_1);
	pl_asm_alu_imm(code, BPF_ADD, BPF_REG_3, (s32)position);
	pl_asm_alu(code, BPF_ADD, BPF_REG_3, PL_REG_RAW);
	pl_asm_address(code, BPF_REG_1, PL_FP, window);
	pl_asm_helper(code, BPF_FUNC_probe_read_kernel);
	pl_asm_place(code, done);
}

/* Into r0. Only text that is walked once, from its start, gets past the first window. */
static void load_byte(const struct matcher *matcher, u32 position)
{
	if (position && position % WINDOW == 0)
		load_window(matcher, position);
	pl_asm_load(matcher->out->code, 1, BPF_REG_0, PL_FP, (s16)(matcher->out->scratch + position % WINDOW));
}

/* Goes to @miss unless @token has the byte in r0. */
static void match_token(struct pl_asm *code, const struct pl_glob_token *token, pl_label miss)
{
	pl_label hit = pl_asm_label(code);
	int highest = UINT8_MAX;

	while (!pl_glob_token_has(token, highest))
		highest--;
	for (int first = 1, last = 0; last < highest; first = last + 1) {
		while (!pl_glob_token_has(token, first))
			first++;
		for (last = first; last < highest && pl_glob_token_has(token, last + 1);)
			last++;
		if (first == highest) {
			pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, first, miss);
		} else {
			pl_asm_jump_imm(code, BPF_JLT, BPF_REG_0, first, miss);
			pl_asm_jump_imm(code, last == highest ? BPF_JGT : BPF_JLE, BPF_REG_0, last,
					last == highest ? miss : hit);
		}
	}
	pl_asm_place(code, hit);
}

/*
 * Adds the segment of tokens from @first to before @end. It stands at position @first, plus up to @slack bytes that
 * the stars have taken: @starts has a label for each such shift, and gets those of the next segment.
 */
static void match_segment(const struct matcher *matcher, const struct pl_glob *glob, u32 first, u32 end, u32 slack,
			  pl_label *starts)
{
	struct pl_asm *code = matcher->out->code;
	bool floats = first < end && glob->tokens[first].follows_star;
	bool is_last = end == glob->count;

	for (u32 shift = 0; shift <= (floats ? slack : 0); shift++) {
		pl_label miss = floats && shift < slack ? starts[shift + 1] : matcher->no;

		pl_asm_place(code, starts[shift]);
		starts[shift] = is_last ? matcher->yes : pl_asm_label(code);
		for (u32 i = first; i < end; i++) {
			load_byte(matcher, i + shift);
			if (floats && i == first)
				pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, matcher->no);
			match_token(code, &glob->tokens[i], miss);
		}
		if (is_last && !glob->ends_with_star && end + shift < matcher->size) {
			load_byte(matcher, end + shift);
			pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, miss);
		}
		pl_asm_goto(code, starts[shift]);
	}
}

void pl_generate_text(const struct pl_access_code *out, const struct pl_predicate *test, pl_label yes, pl_label no)
{
	const struct pl_glob *glob = test->glob;
	struct matcher matcher = { out, &test->datum, size_of_text(&test->datum), yes, no };
	u32 slack = matcher.size <= WINDOW ? matcher.size - glob->count : 0;
	pl_label starts[WINDOW + 1];
	u32 first = 0;

	for (u32 shift = 0; shift <= slack; shift++)
		starts[shift] = pl_asm_label(out->code);
	load_window(&matcher, 0);
	do {
		u32 end = MIN(first + 1, glob->count);

		while (end < glob->count && !glob->tokens[end].follows_star)
			end++;
		match_segment(&matcher, glob, first, end, slack, starts);
		first = end;
	} while (first < glob->count);
}
