#include "filter/bpf/split.h"

#include "filter/bind.h"
#include "filter/bpf/generate.h"
#include "filter/evaluate.h"
#include "symbols/kallsyms.h"

/* For patterns and symbols together. With every other comparison, it stays within what jumps and the verifier allow. */
#define INSTRUCTION_BUDGET 8000
#define FIRST_KERNEL_ADDRESS (UINT64_C(1) << 63)

struct splitter {
	const struct pl_event *event;
	const struct pl_access *access;
	u32 budget;
	struct pl_symbol_table *kernel_symbols;
	/* The first comparison of the current condition that the kernel cannot decide. */
	const struct pl_predicate *undecided;
	const char *reason;
	GPtrArray *names, *reasons; /* of all those */
};

static void add_once(GPtrArray *texts, const char *text)
{
	if (!g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL))
		g_ptr_array_add(texts, (void *)text);
}

static void leave_undecided(struct splitter *splitter, const struct pl_predicate *test, const char *reason)
{
	if (!splitter->undecided) {
		splitter->undecided = test;
		splitter->reason = reason;
	}
	add_once(splitter->names, test->source->name);
	add_once(splitter->reasons, reason);
}

/* Takes the instructions for @test out of the budget, if they fit. */
static bool afford(struct splitter *splitter, const struct pl_predicate *test)
{
	g_autoptr(pl_asm) trial = pl_asm_new("trial");
	struct pl_access_code out = pl_access_code_of(splitter->access, trial);

	pl_generate_predicate(&out, test);
	if (trial->ops->len > splitter->budget)
		return false;
	splitter->budget -= trial->ops->len;
	return true;
}

static struct pl_predicate *ip_test(const struct pl_predicate *place, enum pl_operator op, u64 address)
{
	struct pl_datum ip = pl_datum_of_term("ip");

	return pl_predicate_number(place->source, &ip, op, address);
}

static bool is_in_place(const struct pl_predicate *place, struct pl_symbol_table *table, const struct pl_symbol *symbol)
{
	char module[256];

	if (place->datum.kind == PL_DATUM_SYMBOL)
		return pl_predicate_names_place(place, pl_symbol_readable(table, symbol));
	if (!symbol->module)
		return pl_predicate_names_place(place, PL_KERNEL_FILE);
	g_snprintf(module, sizeof(module), "[%s]", symbol->module);
	return pl_predicate_names_place(place, module);
}

static void add_range(struct pl_predicate **ranges, const struct pl_predicate *place, u64 start, u64 end)
{
	struct pl_predicate *range = pl_predicate_constant(true);

	pl_predicate_join(&range, PL_PREDICATE_AND, ip_test(place, PL_OP_GE, start));
	pl_predicate_join(&range, PL_PREDICATE_AND, ip_test(place, PL_OP_LT, end));
	pl_predicate_join(ranges, PL_PREDICATE_OR, range);
}

/* Whether the ip is in the kernel's part of @place. NULL when the kernel hides its addresses. */
static struct pl_predicate *kernel_ranges(struct splitter *splitter, const struct pl_predicate *place)
{
	struct pl_symbol_table *table = splitter->kernel_symbols ?: pl_kallsyms_load(NULL);
	size_t count = 0;
	const struct pl_symbol *symbols = table ? pl_symbol_table_all(table, &count) : NULL;
	u64 start = 0, end = 0;

	splitter->kernel_symbols = table;
	if (!count || symbols[count - 1].address < FIRST_KERNEL_ADDRESS)
		return NULL;

	struct pl_predicate *ranges = pl_predicate_constant(false);

	for (size_t i = 0; i < count; i++) {
		/* Of several names for one address, the one that reports show counts. */
		const struct pl_symbol *symbol = pl_symbol_table_at(table, symbols[i].address);

		if (symbol != &symbols[i] || symbol->address < FIRST_KERNEL_ADDRESS ||
		    !is_in_place(place, table, symbol))
			continue;
		if (symbol->address > end && start)
			add_range(&ranges, place, start, end);
		if (symbol->address > end)
			start = symbol->address;
		end = MAX(end, symbol->address + symbol->size);
	}
	if (start)
		add_range(&ranges, place, start, end);
	return ranges;
}

static struct pl_predicate *approximate_place(struct splitter *splitter, const struct pl_predicate *place,
					      bool in_doubt)
{
	const struct perf_event_attr *attr = &splitter->event->attr;
	const char *user_addresses = "the kernel does not know a process's symbols and files";
	g_autoptr(pl_predicate) ranges = attr->exclude_kernel ? NULL : kernel_ranges(splitter, place);

	if (!ranges || !afford(splitter, ranges)) {
		leave_undecided(splitter, place,
				ranges ? "it covers too many of the kernel's functions" : user_addresses);
		return pl_predicate_constant(in_doubt);
	}
	if (!attr->exclude_user) {
		leave_undecided(splitter, place, user_addresses);
		if (in_doubt)
			pl_predicate_join(&ranges, PL_PREDICATE_OR, ip_test(place, PL_OP_LT, FIRST_KERNEL_ADDRESS));
	}
	return g_steal_pointer(&ranges);
}

static bool is_place(const struct pl_predicate *test)
{
	return test->datum.kind == PL_DATUM_SYMBOL || test->datum.kind == PL_DATUM_FILE;
}

static const char *obstacle_to(struct splitter *splitter, const struct pl_predicate *test)
{
	const struct pl_sample_term *term = is_place(test) ? pl_datum_of_term("ip").term : test->datum.term;

	if (!splitter->access)
		return "loading a BPF program takes root, or CAP_BPF and CAP_PERFMON";

	const char *obstacle = test->datum.kind == PL_DATUM_COMM ? NULL : pl_access_obstacle(splitter->access, term);

	if (obstacle || test->kind == PL_PREDICATE_NUMBER || is_place(test))
		return obstacle;
	if (!pl_text_can_be_generated(test))
		return "in the kernel, a pattern for text of over 16 bytes can have a * only at its end";
	return afford(splitter, test) ? NULL : "the patterns are too long for one BPF program";
}

/* What the kernel can test of @test. Where it cannot tell, the answer is @in_doubt. */
static struct pl_predicate *approximate(struct splitter *splitter, struct pl_predicate *test, bool in_doubt)
{
	if (test->kind == PL_PREDICATE_NOT)
		return pl_predicate_not(approximate(splitter, test->children->pdata[0], !in_doubt));
	if (test->children) {
		struct pl_predicate *all = pl_predicate_constant(test->kind == PL_PREDICATE_AND);

		for (guint i = 0; i < test->children->len; i++)
			pl_predicate_join(&all, test->kind, approximate(splitter, test->children->pdata[i], in_doubt));
		return all;
	}

	const char *obstacle = obstacle_to(splitter, test);

	if (obstacle) {
		leave_undecided(splitter, test, obstacle);
		return pl_predicate_constant(in_doubt);
	}
	return is_place(test) ? approximate_place(splitter, test, in_doubt) : pl_predicate_ref(test);
}

static bool is_unrecorded(const struct pl_predicate *comparison)
{
	return comparison->datum.is_unrecorded;
}

/* @condition is one of those that must all hold. Unless the kernel decides it, user space tests the whole of it. */
static bool split_condition(struct splitter *splitter, struct pl_predicate *condition, struct pl_split *split,
			    GError **error)
{
	splitter->undecided = NULL;
	pl_predicate_join(&split->kernel, PL_PREDICATE_AND, approximate(splitter, condition, true));
	if (!splitter->undecided)
		return true;

	const struct pl_predicate *unrecorded = pl_predicate_find(condition, is_unrecorded);

	if (unrecorded && !splitter->access)
		return pl_fail_span(error, unrecorded->source->name_span,
				    "'%s' can be tested only in the kernel, and %s", unrecorded->source->name,
				    splitter->reason);
	if (unrecorded)
		return pl_fail_span(error, unrecorded->source->name_span,
				    "'%s' can be tested only in the kernel, and '%s' only in user space, because %s; "
				    "the two can be joined with && but not with ||",
				    unrecorded->source->name, splitter->undecided->source->name, splitter->reason);
	pl_predicate_join(&split->user, PL_PREDICATE_AND, pl_predicate_ref(condition));
	return true;
}

static char *joined(GPtrArray *texts, const char *separator)
{
	g_ptr_array_add(texts, NULL);
	return g_strjoinv(separator, (char **)texts->pdata);
}

static void note_user_part(struct splitter *splitter, struct pl_notes *notes)
{
	g_autofree char *names = joined(splitter->names, ", ");
	g_autofree char *reasons = joined(splitter->reasons, ", and ");

	pl_note(notes, "--filter tests %s in user space, because %s; the result is the same, at a higher cost", names,
		reasons);
}

bool pl_filter_split(const struct pl_filter *filter, const struct pl_event *event, const struct pl_access *access,
		     struct pl_notes *notes, struct pl_split *split, GError **error)
{
	g_autoptr(pl_predicate) test = pl_filter_bind(filter, event, PL_FILTER_LIVE, error);
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	g_autoptr(GPtrArray) reasons = g_ptr_array_new();
	struct splitter splitter = { event, access, INSTRUCTION_BUDGET, .names = names, .reasons = reasons };
	bool is_done = true;

	if (!test)
		return false;
	*split = (struct pl_split){ pl_predicate_constant(true), pl_predicate_constant(true) };
	if (test->kind == PL_PREDICATE_FALSE)
		pl_predicate_join(access ? &split->kernel : &split->user, PL_PREDICATE_AND, pl_predicate_ref(test));
	for (guint i = 0; is_done && test->children && i < test->children->len; i++)
		is_done = split_condition(&splitter, test->children->pdata[i], split, error);
	if (is_done && names->len)
		note_user_part(&splitter, notes);
	g_clear_pointer(&splitter.kernel_symbols, pl_symbol_table_free);
	return is_done;
}

void pl_split_clear(struct pl_split *split)
{
	g_clear_pointer(&split->kernel, pl_predicate_unref);
	g_clear_pointer(&split->user, pl_predicate_unref);
}
