#include "output/plans.h"

/* Labels are copied in blocks of this size, which takes no call, and so are followed by as much spare room. */
#define BLOCK 32
/* Past this, the plans so far are dropped, to be made again when they are needed. */
#define BUDGET (8 * 1024 * 1024)

struct step {
	struct pl_member member;
	u32 label_end; /* its label starts where the one before ends */
	u32 end;       /* of a plain integer of 4 or 8 bytes; otherwise past any record */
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
	struct step step = { *member, .end = UINT32_MAX };

	pl_put_text(&plan->labels, !is_json ? " " : plan->steps->len ? "," : "");
	(is_json ? pl_put_json_string : pl_put_escaped)(&plan->labels, member->name, strlen(member->name));
	pl_put_char(&plan->labels, is_json ? ':' : '=');
	step.label_end = plan->labels.length;
	if (type->kind == PL_TYPE_INT && !type->hint && !member->bit_size && (type->size == 4 || type->size == 8))
		step.end = member->bit_offset / 8 + type->size;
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
	pl_put_repeated(&plan->labels, 0, BLOCK);
	plans->memory += plan->labels.length + plan->steps->len * sizeof(struct step);
}

/* Returns the end, with room for a number after it. @out->length is left to the caller. */
static inline char *write_label(struct pl_buffer *out, const char *label, size_t length)
{
	char *to = pl_buffer_reserve(out, length + MAX(BLOCK, PL_MAX_DECIMAL_LENGTH));

	for (size_t at = 0; at < length; at += BLOCK)
		memcpy(to + at, label + at, BLOCK);
	return to + length;
}

static void print_any(struct pl_printer *printer, const struct pl_sample *sample, const struct pl_member *member,
		      bool is_json)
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
	for (u32 label_start = 0; left--; label_start = step++->label_end) {
		const struct pl_type *type = step->member.type;
		bool is_plain = step->end <= sample->raw_size;
		u64 number = is_plain ? pl_value_word(type, sample->raw + step->member.bit_offset / 8) : 0;
		char *end = write_label(out, plan->labels.data + label_start, step->label_end - label_start);

		out->length = (is_plain ? pl_write_decimal(end, number, type->is_signed) : end) - out->data;
		if (!is_plain)
			print_any(printer, sample, &step->member, plans->is_json);
	}
	if (plans->is_json)
		pl_put_char(out, '}');
}
