#include "filter/evaluate.h"

bool pl_compare_numbers(u64 left, enum pl_operator op, u64 right, bool is_signed)
{
	bool is_less = is_signed ? (s64)left < (s64)right : left < right;

	switch (op) {
	case PL_OP_EQ:
		return left == right;
	case PL_OP_NE:
		return left != right;
	case PL_OP_LT:
		return is_less;
	case PL_OP_LE:
		return is_less || left == right;
	case PL_OP_GT:
		return !is_less && left != right;
	case PL_OP_GE:
		return !is_less;
	default:
		return (left & right) != 0;
	}
}

static struct pl_value field_of(const struct pl_datum *datum, const struct pl_sample *sample)
{
	struct pl_value record = pl_value_of(NULL, sample->raw, sample->raw_size);

	return pl_value_member(&record, &datum->field);
}

static bool number_passes(const struct pl_predicate *test, const struct pl_sample *sample)
{
	const struct pl_datum *datum = &test->datum;

	if (datum->kind == PL_DATUM_TERM)
		return pl_compare_numbers(pl_sample_term_value(datum->term, sample), test->op, test->number, false);

	struct pl_value field = field_of(datum, sample);
	u64 number = pl_value_int(&field);

	if (pl_datum_is_big_endian(datum))
		number = GUINT64_SWAP_LE_BE(number) >> (64 - pl_datum_bits(datum));
	return pl_value_is_whole(&field) &&
	       pl_compare_numbers(number, test->op, test->number, pl_datum_is_signed(datum));
}

static bool matches(const struct pl_predicate *test, const char *text)
{
	return pl_glob_matches(test->glob, text, strlen(text));
}

bool pl_predicate_names_place(const struct pl_predicate *test, const char *name)
{
	if (!name)
		return false;
	/* To a glob, "[vdso]" and "operator[]" would be sets. */
	if (!strcmp(name, test->source->value) || matches(test, name))
		return true;
	if (test->datum.kind == PL_DATUM_FILE)
		return name[0] == '/' && matches(test, strrchr(name, '/') + 1);
	/* Without C++ parameters, and without a suffix such as ".isra.0" or ".cold". */
	return name[0] && pl_glob_matches(test->glob, name, 1 + strcspn(name + 1, "(."));
}

static bool cgroup_passes(const struct pl_predicate *test, u64 id, const struct pl_surroundings *around)
{
	const char *path = pl_tasks_cgroup(around->tasks, id);

	if (!path)
		pl_note(around->notes, "the recording does not name some of its cgroups, and no path matches those; "
				       "record with --all-cgroups, or compare cgroup with an id");
	return path && matches(test, path);
}

static bool text_passes(const struct pl_predicate *test, const struct pl_item *item,
			const struct pl_surroundings *around)
{
	switch (test->datum.kind) {
	case PL_DATUM_COMM:
		return matches(test, item->task->comm);
	case PL_DATUM_CGROUP_PATH:
		return cgroup_passes(test, item->sample.cgroup, around);
	case PL_DATUM_SYMBOL:
		return pl_predicate_names_place(test, pl_stacks_of_ip(around->stacks, &item->sample).symbol);
	case PL_DATUM_FILE:
		return pl_predicate_names_place(test, pl_stacks_of_ip(around->stacks, &item->sample).dso);
	default: {
		struct pl_value field = field_of(&test->datum, &item->sample);
		size_t length;
		const char *text = pl_value_text(&field, &length);

		return pl_glob_matches(test->glob, text, length);
	}
	}
}

bool pl_predicate_passes(const struct pl_predicate *test, const struct pl_item *item,
			 const struct pl_surroundings *around)
{
	bool decisive = test->kind == PL_PREDICATE_OR;

	switch (test->kind) {
	case PL_PREDICATE_AND:
	case PL_PREDICATE_OR:
		for (guint i = 0; i < test->children->len; i++)
			if (pl_predicate_passes(test->children->pdata[i], item, around) == decisive)
				return decisive;
		return !decisive;
	case PL_PREDICATE_NOT:
		return !pl_predicate_passes(test->children->pdata[0], item, around);
	case PL_PREDICATE_NUMBER:
		return number_passes(test, &item->sample);
	case PL_PREDICATE_TEXT:
		return text_passes(test, item, around);
	default:
		return test->kind == PL_PREDICATE_TRUE;
	}
}
