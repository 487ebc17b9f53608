#include "output/line_plan.h"

/* Labels are copied in blocks of this size, which takes no call, and so are followed by as much spare room. */
#define BLOCK 32

struct step {
	struct pl_member member;
	u32 label_end; /* its label starts where the one before ends */
	u32 end;       /* of a plain integer of 4 or 8 bytes; otherwise past any record */
};

struct pl_line_plan {
	struct pl_buffer labels; /* the first starts with the event's name */
	u32 name_length;
	GArray *steps;
};

static bool is_plain_integer(const struct pl_member *member)
{
	const struct pl_type *type = member->type;

	return type->kind == PL_TYPE_INT && !type->hint && !member->bit_size && (type->size == 4 || type->size == 8);
}

static void add_steps(struct pl_line_plan *plan, const struct pl_type *fields)
{
	struct pl_members members;

	for (pl_members_start(&members, fields); pl_members_next(&members);) {
		struct step step = { members.member, .end = UINT32_MAX };

		pl_put_char(&plan->labels, ' ');
		pl_put_escaped(&plan->labels, step.member.name, strlen(step.member.name));
		pl_put_char(&plan->labels, '=');
		step.label_end = plan->labels.length;
		if (is_plain_integer(&step.member))
			step.end = step.member.bit_offset / 8 + step.member.type->size;
		g_array_append_val(plan->steps, step);
	}
}

struct pl_line_plan *pl_line_plan_new(const struct pl_event *event)
{
	struct pl_line_plan *plan = g_new0(struct pl_line_plan, 1);

	plan->steps = g_array_new(false, false, sizeof(struct step));
	pl_put_text(&plan->labels, ": ");
	pl_put_escaped(&plan->labels, event->name, strlen(event->name));
	pl_put_char(&plan->labels, ':');
	plan->name_length = plan->labels.length;
	if (event->fields)
		add_steps(plan, event->fields);
	pl_put_repeated(&plan->labels, 0, BLOCK);
	return plan;
}

void pl_line_plan_free(struct pl_line_plan *plan)
{
	if (!plan)
		return;
	pl_buffer_clear(&plan->labels);
	g_array_unref(plan->steps);
	g_free(plan);
}

static inline void put_label(struct pl_buffer *out, const char *label, size_t length)
{
	char *to = pl_buffer_reserve(out, length + BLOCK);

	out->length += length;
	for (size_t at = 0; at < length; at += BLOCK)
		memcpy(to + at, label + at, BLOCK);
}

void pl_line_plan_print(const struct pl_line_plan *plan, struct pl_printer *printer, const struct pl_sample *sample)
{
	const struct step *steps = (const struct step *)plan->steps->data;
	struct pl_buffer *out = printer->out;
	u32 label_start = 0;

	if (!plan->steps->len || !(sample->has & PERF_SAMPLE_RAW))
		return put_label(out, plan->labels.data, plan->name_length);
	for (const struct step *step = steps; step < steps + plan->steps->len; label_start = step++->label_end) {
		struct pl_value fields = pl_sample_fields(sample);
		struct pl_value value = pl_value_member(&fields, &step->member);

		put_label(out, plan->labels.data + label_start, step->label_end - label_start);
		if (step->end > sample->raw_size)
			pl_print_value(printer, &value);
		else if (value.type->is_signed)
			pl_put_signed(out, pl_value_word(value.type, sample->raw + value.bit_offset / 8));
		else
			pl_put_unsigned(out, pl_value_word(value.type, sample->raw + value.bit_offset / 8));
	}
}
