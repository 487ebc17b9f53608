#include "output/print/plans.h"

/* Past this, the plans so far are dropped, to be made again when they are needed. */
#define BUDGET (8 * 1024 * 1024)

struct step {
	struct pl_member member;
	u32 label_start;
	u32 label_length;
	/* A plain integer is the top bits of the eight bytes before @end. For anything else, that is past any record.
	 */
	u32 end;
	u8 other_bits;
	bool is_signed;
};

struct plan {
	struct pl_buffer labels; /* the first includes the opening */
	u32 opening_length;
	GArray *steps; /* NULL until the event's first sample */
};

struct pl_plans {
	bool is_json;
	u32 count;
	size_t memory;
	struct plan by_event[];
};

struct pl_plans *pl_plans_new(const struct pl_catalog *catalog, bool is_json)
{
	struct pl_plans *plans = g_malloc0(sizeof(*plans) + catalog->events->len * sizeof(struct plan));

	plans->is_json = is_json;
	plans->count = catalog->events->len;
	return plans;
}

static void drop_all(struct pl_plans *plans)
{
	plans->memory = 0;
	for (u32 i = 0; i < plans->count; i++) {
		pl_buffer_clear(&plans->by_event[i].labels);
		g_clear_pointer(&plans->by_event[i].steps, g_array_unref);
	}
}

void pl_plans_free(struct pl_plans *plans)
{
	if (plans)
		drop_all(plans);
	g_free(plans);
}

static void add_step(struct plan *plan, const struct pl_member *member, bool is_json)
{
	const struct pl_type *type = member->type;
	u32 end = member->bit_offset / 8 + type->size;
	struct step step = { *member, plan->steps->len ? plan->labels.length : 0, .end = UINT32_MAX };

	pl_put_text(&plan->labels, !is_json ? " " : plan->steps->len ? "," : "");
	(is_json ? pl_put_json_string : pl_put_escaped)(&plan->labels, member->name, strlen(member->name));
	pl_put_char(&plan->labels, is_json ? ':' : '=');
	step.label_length = plan->labels.length - step.label_start;
	if (type->kind == PL_TYPE_INT && !type->hint && !member->bit_size && type->size && type->size <= sizeof(u64) &&
	    end >= sizeof(u64)) {
		step.end = end;
		step.other_bits = 64 - 8 * type->size;
		step.is_signed = type->is_signed;
	}
	g_array_append_val(plan->steps, step);
}

G_GNUC_NO_INLINE static void make_plan(struct pl_plans *plans, const struct pl_event *event)
{
	struct plan *plan = &plans->by_event[event->index];
	bool is_json = plans->is_json;
	g_autofree char *name = pl_escaped(event->name);
	struct pl_members members;

	if (plans->memory > BUDGET)
		drop_all(plans);
	plan->steps = g_array_new(false, false, sizeof(struct step));
	if (is_json)
		pl_put_char(&plan->labels, '{');
	else
		pl_put_format(&plan->labels, ": %s:", name);
	plan->opening_length = plan->labels.length;
	if (event->fields)
		for (pl_members_start(&members, event->fields); pl_members_next(&members);)
			add_step(plan, &members.member, is_json);
	pl_put_repeated(&plan->labels, 0, PL_BLOCK);
	plans->memory += plan->labels.length + plan->steps->len * sizeof(struct step);
}

static inline char *write_plain(char *to, const struct step *step, const u8 *raw)
{
	u64 word;

	memcpy(&word, raw + step->end - sizeof(word), sizeof(word));
	return step->is_signed ? pl_write_decimal(to, (s64)word >> step->other_bits, true)
			       : pl_write_decimal(to, word >> step->other_bits, false);
}

G_GNUC_NO_INLINE static void print_any(struct pl_printer *printer, const struct pl_sample *sample,
				       const struct pl_member *member, bool is_json)
{
	struct pl_value fields = pl_sample_fields(sample);
	struct pl_value value = pl_value_member(&fields, member);

	(is_json ? pl_print_json_value : pl_print_value)(printer, &value);
}

void pl_plans_print(struct pl_plans *plans, struct pl_printer *printer, const struct pl_sample *sample)
{
	struct plan *plan = &plans->by_event[sample->event->index];

	if (G_UNLIKELY(!plan->steps))
		make_plan(plans, sample->event);

	const struct step *step = (const struct step *)plan->steps->data;
	struct pl_buffer *out = printer->out;
	u32 left = sample->has & PERF_SAMPLE_RAW ? plan->steps->len : 0;

	if (!left)
		pl_put(out, plan->labels.data, plan->opening_length);
	for (; left--; step++) {
		char *to = pl_buffer_reserve(out, step->label_length + MAX(PL_BLOCK, PL_MAX_DECIMAL_LENGTH));

		to = pl_write_blocks(to, plan->labels.data + step->label_start, step->label_length);
		if (G_LIKELY(step->end <= sample->raw_size)) {
			pl_buffer_end_at(out, write_plain(to, step, sample->raw));
		} else {
			pl_buffer_end_at(out, to);
			print_any(printer, sample, &step->member, plans->is_json);
		}
	}
	if (plans->is_json)
		pl_put_char(out, '}');
}
