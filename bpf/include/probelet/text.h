/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Text as a value: the task's name, the probe's name, comparisons and globs. */
#pragma once

struct pl_comm {
	char pl_text[16];
} __attribute__((aligned(8)));

struct pl_probe_name {
	char pl_text[PL_PROBE_NAME_SIZE];
} __attribute__((aligned(8)));

/* By number, because a script may declare the helpers itself. */
#define PL__HELPER(number, result, ...) ((result(*)(__VA_ARGS__))number)
#define pl_get_current_comm PL__HELPER(16, long, void *, u32)
#define pl_snprintf PL__HELPER(165, long, char *, u32, const char *, u64 *, u32)
#define pl_get_func_ip PL__HELPER(173, u64, void *)
#define pl_loop PL__HELPER(181, long, u32, void *, void *, u64)

PL__INLINE struct pl_comm *pl_get_comm(struct pl_comm *comm)
{
	pl_get_current_comm(comm->pl_text, sizeof(comm->pl_text));
	return comm;
}

/* Without lines of its own, so that an error cites the script's. */
PL__INLINE __attribute__((nodebug)) struct pl_probe_name *pl_get_probe_name(struct pl_probe_name *name)
{
	static const char symbol[] = "%ps";

	/* The answer is a constant, so the kernel ignores this branch in other kinds of probe. */
	if (PL__CALL(long, PL_CALL_PROBE_NAME, 0, char *)(name->pl_text)) {
		/* The loader supplies the context, which a script's helper function does not have. */
		u64 address = pl_get_func_ip(0);

		pl_snprintf(name->pl_text, sizeof(name->pl_text), symbol, &address, sizeof(address));
	}
	return name;
}

/*
 * Comparisons go a byte at a time, so the strings may have any length and be in any memory. Their state is not on the
 * stack, where the verifier would follow every value that it can take.
 */
struct pl_comparison {
	const char *text, *pattern;
	const char *text_at_star, *pattern_after_star; /* where to try again */
	const char *set;			       /* the first member of the [set] that is being read, or NULL */
	int result;
	_Bool is_in_set, set_is_negated;
};

_Static_assert(sizeof(struct pl_comparison) <= PL_WORK_MEMORY_SIZE, "");

#define PL__MAX_STEPS (1 << 23)
#define PL__GO_ON 0
#define PL__DONE 1

/* Negative, and counted, if it cannot be read. */
PL__INLINE int pl_byte_at(const char *address)
{
	u8 byte = 0;

	if (PL__READ(&byte, 1, address) >= 0)
		return byte;
	PL__CALL(void, PL_CALL_UNREADABLE_VALUE, 0, void)();
	return -1;
}

PL__INLINE int pl_run_comparison(void *step, const void *text, const void *pattern, u64 steps)
{
	struct pl_comparison *state = PL__CALL(void *, PL_CALL_MEMORY, 0, void)();

	*state = (struct pl_comparison){ text, pattern };
	pl_loop(steps < PL__MAX_STEPS ? steps : PL__MAX_STEPS, step, &state, 0);
	return state->result;
}

static __attribute__((unused)) long pl_compare_step(u32 index, struct pl_comparison **holder)
{
	struct pl_comparison *state = *holder;
	int left = pl_byte_at(state->text++);
	int right = left < 0 ? 0 : pl_byte_at(state->pattern++);

	state->result = left - right;
	return state->result || !left ? PL__DONE : PL__GO_ON;
}

#define PL__COMPARE(step, left, right, steps) \
	pl_run_comparison(step, PL__AS_TEXT(PL__LEFT_TEXT, left), PL__AS_TEXT(PL__RIGHT_TEXT, right), steps)
#define pl_compare_text(left, right, size) PL__COMPARE(pl_compare_step, left, right, size)

/* After a mismatch, the last star takes one more byte. */
PL__INLINE long pl_match_again(struct pl_comparison *state)
{
	if (!state->pattern_after_star)
		return PL__DONE;
	state->text = ++state->text_at_star;
	state->pattern = state->pattern_after_star;
	return PL__GO_ON;
}

/* Takes one member or range of a set, or its end. @first has been read. */
PL__INLINE long pl_match_in_set(struct pl_comparison *state, int byte, int first)
{
	int last = first;

	if (!first)
		return PL__DONE;
	if (first == ']' && state->pattern - 1 != state->set) {
		state->set = 0;
		state->text++;
		return state->is_in_set != state->set_is_negated ? PL__GO_ON : pl_match_again(state);
	}
	if (pl_byte_at(state->pattern) == '-') {
		int end = pl_byte_at(state->pattern + 1);

		if (end > 0 && end != ']') {
			last = end;
			state->pattern += 2;
		}
	}
	if (first <= byte && byte <= last)
		state->is_in_set = 1;
	return PL__GO_ON;
}

static __attribute__((unused)) long pl_match_step(u32 index, struct pl_comparison **holder)
{
	struct pl_comparison *state = *holder;
	int byte = pl_byte_at(state->text), wanted = pl_byte_at(state->pattern++);

	if (byte < 0 || wanted < 0)
		return PL__DONE;
	if (state->set)
		return pl_match_in_set(state, byte, wanted);
	if (wanted == '*') {
		state->text_at_star = state->text;
		state->pattern_after_star = state->pattern;
		return PL__GO_ON;
	}
	if (!byte) {
		state->result = !wanted;
		return PL__DONE;
	}
	if (wanted == '[') {
		int next = pl_byte_at(state->pattern);

		state->set_is_negated = next == '!' || next == '^';
		state->is_in_set = 0;
		state->pattern += state->set_is_negated;
		state->set = state->pattern;
		return PL__GO_ON;
	}
	if (wanted == '?')
		wanted = byte;
	else if (wanted == '\\')
		wanted = pl_byte_at(state->pattern++);
	state->text++;
	return wanted == byte ? PL__GO_ON : pl_match_again(state);
}

#define pl_match_glob(text, pattern) (PL__COMPARE(pl_match_step, text, pattern, PL__MAX_STEPS) != 0)

/* A list of strings that ends in NULL, such as argv. Its state is off the stack, as a comparison's is. */
struct pl_words {
	const char *next_pointer, *text;
	long result;
	_Bool is_compat; /* the pointers have 32 bits */
};

struct pl_joining {
	struct pl_words *words;
	char *to;
	u64 size;
};

/* Returns whether there is another word. */
PL__INLINE _Bool pl_take_word(struct pl_words *words)
{
	u64 address = 0;

	if ((words->is_compat ? PL__READ(&address, 4, words->next_pointer)
			      : PL__READ(&address, 8, words->next_pointer)) < 0)
		words->result = -1;
	words->next_pointer += words->is_compat ? 4 : 8;
	words->text = (const char *)address;
	return address;
}

static __attribute__((unused)) long pl_join_step(u64 index, struct pl_joining *joining)
{
	struct pl_words *words = joining->words;
	char byte = 0;

	if (index >= joining->size)
		return PL__DONE;
	words->result = index + 1;
	if (PL__READ(&byte, 1, words->text++) < 0)
		words->result = -1;
	else if (!byte && pl_take_word(words))
		byte = ' ';
	joining->to[index] = byte;
	return byte ? PL__GO_ON : PL__DONE;
}

/* Puts spaces between the words. Returns the size with the NUL, or @size if they are cut, or -1. */
PL__INLINE long pl_join_words(char *to, u64 size, const void *list)
{
	struct pl_joining joining = { PL__CALL(void *, PL_CALL_MEMORY, 0, void)(), to, size };

	*joining.words = (struct pl_words){ list, .is_compat = current_syscall() >> 31 };
	/* execve() takes NULL for an empty list. */
	if (list && pl_take_word(joining.words))
		pl_loop(size, pl_join_step, &joining, 0);
	return joining.words->result;
}
