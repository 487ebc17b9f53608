#include "filter/names.h"

#include "base/nearest.h"
#include "spec/scan.h"

static const struct {
	const char *prefix;
	struct pl_type type;
} raw_numbers[] = {
	{ "raw[", { PL_TYPE_INT, .name = "u8", .size = 1 } },
	{ "raw.u8[", { PL_TYPE_INT, .name = "u8", .size = 1 } },
	{ "raw.u16[", { PL_TYPE_INT, .name = "u16", .size = 2 } },
	{ "raw.u32[", { PL_TYPE_INT, .name = "u32", .size = 4 } },
	{ "raw.u64[", { PL_TYPE_INT, .name = "u64", .size = 8 } },
};

static const char *after(const char *text, const char *prefix)
{
	return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

struct pl_datum pl_datum_of_bytes(u32 offset, u32 size)
{
	size_t i = 0;

	while (raw_numbers[i].type.size != size)
		i++;
	return (struct pl_datum){ PL_DATUM_RAW, .field = { "raw", &raw_numbers[i].type, offset * 8, 0 } };
}

static bool find_raw_number(const char *name, struct pl_datum *datum)
{
	for (size_t i = 0; i < G_N_ELEMENTS(raw_numbers); i++) {
		struct pl_scan scanner = { .text = after(name, raw_numbers[i].prefix) };
		u64 offset;

		if (scanner.text && pl_scan_number(&scanner, "an offset", UINT16_MAX, &offset) &&
		    !strcmp(pl_scan_rest(&scanner), "]")) {
			*datum = pl_datum_of_bytes(offset, raw_numbers[i].type.size);
			return true;
		}
	}
	return false;
}

static void apply_term(struct pl_meaning *meaning, const struct pl_sample_term *term, const struct pl_event *event,
		       enum pl_filter_time time)
{
	enum pl_origin origin = term->word.origin;
	bool is_of_task = origin == PL_ORIGIN_UID || origin == PL_ORIGIN_GID || origin == PL_ORIGIN_CGROUP;

	meaning->datum = (struct pl_datum){ PL_DATUM_TERM, .term = term };
	meaning->constants = term->constants;
	meaning->sample_bits = term->word.sample_bits;
	meaning->option = term->word.option;
	if (event->attr.sample_type & term->word.sample_bits)
		return;
	if (origin == PL_ORIGIN_PERIOD && !event->attr.freq) {
		/* Never ask for a fixed period: a software event would then sample every hit. */
		*meaning = (struct pl_meaning){ PL_MEANS_ATTR, .attr_value = event->attr.sample_period };
	} else if (is_of_task && time == PL_FILTER_LIVE) {
		meaning->datum.is_unrecorded = true;
	} else {
		meaning->kind = PL_MEANS_ABSENT;
	}
}

static struct pl_meaning meaning_in_sample(const char *name, const struct pl_event *event, enum pl_filter_time time)
{
	const struct pl_sample_term *term = pl_sample_term_find(name, event->attr.sample_type);
	const char *attr_field = after(name, "attr.");
	struct pl_meaning meaning = { .kind = PL_MEANS_DATUM };

	if (term) {
		apply_term(&meaning, term, event, time);
		return meaning;
	}
	if (!strcmp(name, "comm")) {
		meaning.datum.kind = PL_DATUM_COMM;
		meaning.sample_bits = PERF_SAMPLE_TID;
	} else if (find_raw_number(name, &meaning.datum)) {
		meaning.sample_bits = PERF_SAMPLE_RAW;
		meaning.option = "-R";
	} else if (attr_field && pl_attr_field(&event->attr, attr_field, &meaning.attr_value)) {
		meaning.kind = PL_MEANS_ATTR;
		meaning.constants = strcmp(attr_field, "type") ? NULL : pl_attr_type_constants;
	} else {
		meaning.kind = strcmp(name, "event") ? PL_MEANS_NOTHING : PL_MEANS_EVENT_NAME;
	}
	if (meaning.sample_bits && !(event->attr.sample_type & meaning.sample_bits))
		meaning.kind = PL_MEANS_ABSENT;
	return meaning;
}

struct pl_meaning pl_meaning_of(const char *name, const struct pl_event *event, enum pl_filter_time time)
{
	const char *as_field = after(name, "fields."), *as_term = after(name, "sample.");
	struct pl_meaning term = meaning_in_sample(as_term ?: name, event, time);
	struct pl_member field;

	if (!event->fields || (as_term && term.kind != PL_MEANS_NOTHING) ||
	    !(pl_type_find(event->fields, name, &field) || (as_field && pl_type_find(event->fields, as_field, &field))))
		return term;
	return (struct pl_meaning){
		.kind = event->attr.sample_type & PERF_SAMPLE_RAW ? PL_MEANS_DATUM : PL_MEANS_ABSENT,
		.datum = { PL_DATUM_RAW, .field = field },
		.sample_bits = PERF_SAMPLE_RAW,
		.option = "-R",
		.hides_term = term.kind == PL_MEANS_DATUM,
	};
}

static void collect_comparisons(const GPtrArray *expressions, GPtrArray *comparisons)
{
	for (guint i = 0; i < expressions->len; i++) {
		struct pl_expr *expr = expressions->pdata[i];

		if (expr->kind == PL_EXPR_COMPARE)
			g_ptr_array_add(comparisons, expr);
		else
			collect_comparisons(expr->children, comparisons);
	}
}

void pl_filter_require_terms(const struct pl_filter *filter, struct pl_event *event)
{
	g_autoptr(GPtrArray) comparisons = g_ptr_array_new();

	collect_comparisons(filter->expressions, comparisons);
	for (guint i = 0; i < comparisons->len; i++) {
		const struct pl_expr *expr = comparisons->pdata[i];

		pl_attr_require(&event->attr, pl_meaning_of(expr->name, event, PL_FILTER_LIVE).sample_bits);
	}
}

static bool offer_field(void *nearest, const struct pl_member *leaf)
{
	pl_nearest_offer(nearest, leaf->name);
	return true;
}

static bool fail_unknown(const struct pl_expr *expr, const GPtrArray *events, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = expr->name };
	bool has_fields = false;

	if (g_str_has_prefix(expr->name, "raw.") || after(expr->name, "raw[") || !strcmp(expr->name, "raw"))
		return pl_fail_span(error, expr->name_span,
				    "write raw[N] for the byte at offset N, or raw.u16[N], raw.u32[N] or raw.u64[N]");
	for (guint i = 0; i < events->len; i++) {
		const struct pl_event *event = events->pdata[i];

		has_fields |= event->fields != NULL;
		if (event->fields)
			pl_type_walk_leaves(event->fields, true, offer_field, &nearest);
	}
	for (const struct pl_sample_term *term = pl_sample_terms; term->name; term++)
		pl_nearest_offer(&nearest, term->name);
	for (const char *const *field = pl_attr_field_names; *field && after(expr->name, "at"); field++) {
		g_autofree char *name = g_strconcat("attr.", *field, NULL);

		pl_nearest_offer(&nearest, name);
	}
	pl_nearest_offer(&nearest, "comm");
	pl_nearest_offer(&nearest, "event");
	return pl_fail_span(error, expr->name_span, "there is no term%s called '%s'%s", has_fields ? " or field" : "",
			    expr->name, pl_nearest_hint(&nearest));
}

static bool fail_absent(const struct pl_expr *expr, const struct pl_meaning *meaning, enum pl_filter_time time,
			GError **error)
{
	if (time == PL_FILTER_LIVE)
		return pl_fail_span(error, expr->name_span,
				    "'%s' is a term of sampled events; script events and tracepoints do not have it",
				    expr->name);
	if (meaning->option)
		return pl_fail_span(error, expr->name_span, "the recording has no '%s'; record with %s to get it",
				    expr->name, meaning->option);
	return pl_fail_span(error, expr->name_span, "the recording has no '%s'; give this filter to record instead",
			    expr->name);
}

static bool check_name(const struct pl_expr *expr, const GPtrArray *events, enum pl_filter_time time,
		       struct pl_notes *notes, GError **error)
{
	struct pl_meaning best = { .kind = PL_MEANS_NOTHING };
	bool is_partial = false, hides_term = false;

	for (guint i = 0; i < events->len; i++) {
		struct pl_meaning meaning = pl_meaning_of(expr->name, events->pdata[i], time);

		is_partial |= meaning.kind <= PL_MEANS_ABSENT;
		hides_term |= meaning.hides_term;
		if (meaning.kind > best.kind)
			best = meaning;
	}
	if (best.kind == PL_MEANS_NOTHING)
		return fail_unknown(expr, events, error);
	if (best.kind == PL_MEANS_ABSENT)
		return fail_absent(expr, &best, time, error);
	if (is_partial)
		pl_note(notes, "--filter: not every event has '%s', and for the others its comparison is false",
			expr->name);
	if (hides_term)
		pl_note(notes,
			"--filter: '%s' means the event's own field, fields.%s; for the sample's, write sample.%s",
			expr->name, expr->name, expr->name);
	return true;
}

bool pl_filter_check_names(const struct pl_filter *filter, const GPtrArray *events, enum pl_filter_time time,
			   struct pl_notes *notes, GError **error)
{
	g_autoptr(GPtrArray) comparisons = g_ptr_array_new();
	g_autoptr(GPtrArray) filtered = g_ptr_array_new();

	for (guint i = 0; i < events->len; i++)
		if (pl_event_has_events(events->pdata[i]))
			g_ptr_array_add(filtered, events->pdata[i]);
	if (!filtered->len)
		return pl_fail(error, PL_ERROR_USAGE, "--filter has no event to apply to");
	collect_comparisons(filter->expressions, comparisons);
	for (guint i = 0; i < comparisons->len; i++)
		if (!check_name(comparisons->pdata[i], filtered, time, notes, error))
			return false;
	return true;
}
