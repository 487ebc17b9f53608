#include "output/ctf/fields.h"

/* For all events together. Past this, further events have no plan. */
#define MAX_STEPS (64 * 1024)

/* Bytes to copy, or with a @size of 0, a field of any other kind. */
struct step {
	u32 start, size;
	struct pl_member member;
};

struct plan {
	GArray *steps; /* NULL until the event's first sample */
	u32 raw_size;  /* that the copies need */
};

struct pl_ctf_fields {
	struct pl_ctf_types *types;
	u32 count;
	size_t step_count;
	struct plan plans[]; /* by event */
};

struct pl_ctf_fields *pl_ctf_fields_new(const struct pl_catalog *catalog, struct pl_ctf_types *types)
{
	struct pl_ctf_fields *fields = g_malloc0(sizeof(*fields) + catalog->events->len * sizeof(struct plan));

	fields->types = types;
	fields->count = catalog->events->len;
	return fields;
}

void pl_ctf_fields_free(struct pl_ctf_fields *fields)
{
	for (u32 i = 0; i < fields->count; i++)
		g_clear_pointer(&fields->plans[i].steps, g_array_unref);
	g_free(fields);
}

static bool is_copied(const struct pl_type *type)
{
	if (type->kind == PL_TYPE_ARRAY)
		return is_copied(type->element) && type->size == (u64)type->count * type->element->size;
	return (type->kind == PL_TYPE_INT || type->kind == PL_TYPE_BOOL) && type->size <= sizeof(u64);
}

static void add_step(struct plan *plan, const struct pl_member *member)
{
	struct step *last = plan->steps->len ? &g_array_index(plan->steps, struct step, plan->steps->len - 1) : NULL;
	struct step step = { .start = member->bit_offset / 8, .member = *member };

	if (is_copied(member->type) && !member->bit_size && member->bit_offset % 8 == 0) {
		step.size = member->type->size;
		plan->raw_size = MAX(plan->raw_size, step.start + step.size);
	}
	if (step.size && last && last->size && last->start + last->size == step.start)
		last->size += step.size;
	else
		g_array_append_val(plan->steps, step);
}

G_GNUC_NO_INLINE static void make_plan(struct pl_ctf_fields *fields, struct plan *plan, const struct pl_type *type)
{
	struct pl_members walk;

	if (fields->step_count > MAX_STEPS || !pl_type_is_compound(type))
		return;
	plan->steps = g_array_new(false, false, sizeof(struct step));
	for (pl_members_start(&walk, type); pl_members_next(&walk);)
		add_step(plan, &walk.member);
	fields->step_count += plan->steps->len;
}

void pl_ctf_put_fields(struct pl_ctf_fields *fields, struct pl_buffer *out, const struct pl_sample *sample)
{
	struct plan *plan = &fields->plans[sample->event->index];
	struct pl_value whole = pl_sample_fields(sample);

	if (G_UNLIKELY(!plan->steps))
		make_plan(fields, plan, whole.type);
	if (G_UNLIKELY(!plan->steps || sample->raw_size < plan->raw_size)) {
		pl_ctf_put_value(fields->types, out, &whole);
		return;
	}
	for (guint i = 0; i < plan->steps->len; i++) {
		const struct step *step = &g_array_index(plan->steps, struct step, i);

		if (step->size) {
			pl_put(out, sample->raw + step->start, step->size);
		} else {
			struct pl_value member = pl_value_member(&whole, &step->member);

			pl_ctf_put_value(fields->types, out, &member);
		}
	}
}
