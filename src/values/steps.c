#include "values/steps.h"

#include "model/catalog.h"
#include "runtime/steps.h"

#define STEP(steps, i) (&g_array_index(steps, struct pl_step, i))
/* Where the runtime of Go keeps the top of a goroutine's stack. */
#define GO_STACK_TOP 8

struct writer {
	GArray *steps;
	const struct pl_shape *shape;
	const struct pl_variable *variable;
	bool in_kernel;
};

/* Where a node's source is at run time. The slots above @slot are free. */
struct source {
	u8 slot;    /* has an address */
	u64 offset; /* from there */
	bool in_kernel;
	bool is_own; /* the bytes are the variable's own, from its start, and some may be missing */
	u32 shift;   /* added to the offsets in the record, for the later elements of a sequence */
};

static void add(GArray *steps, struct pl_step step)
{
	g_array_append_val(steps, step);
}

static void add_read(GArray *steps, enum pl_step_kind kind, struct source from, u8 slot, u32 size, u32 to)
{
	add(steps, (struct pl_step){ from.offset, kind, slot, from.slot, from.in_kernel, size, to, 0, 0 });
}

static void add_mark(GArray *steps, u32 to, enum pl_state state)
{
	add(steps, (struct pl_step){ .kind = PL_STEP_MARK, .to = to, .number = state });
}

static void add_on_slot(GArray *steps, enum pl_step_kind kind, u8 slot, u8 from, u64 number)
{
	add(steps, (struct pl_step){ .kind = kind, .slot = slot, .from = from, .number = number });
}

static void add_store(GArray *steps, u8 slot, u32 to)
{
	add(steps, (struct pl_step){ .kind = PL_STEP_STORE, .slot = slot, .to = to });
}

/* Has each step from @first on that leads nowhere yet skip to what is added next, and blame the byte at @state. */
static void end_range(GArray *steps, guint first, u32 state)
{
	for (guint i = first; i < steps->len; i++) {
		if (!STEP(steps, i)->next) {
			STEP(steps, i)->next = steps->len;
			STEP(steps, i)->state = state;
		}
	}
}

static void add_location(GArray *steps, const struct pl_location *location, u8 slot, bool in_kernel)
{
	add_on_slot(steps, PL_STEP_SET, slot, 0, location->addend);
	if (location->base != PL_NO_REGISTER)
		add_on_slot(steps, PL_STEP_ADD_REGISTER, slot, location->base / sizeof(u64), 1);
	if (location->index != PL_NO_REGISTER)
		add_on_slot(steps, PL_STEP_ADD_REGISTER, slot, location->index / sizeof(u64), location->scale);
	if (location->in_thread)
		add_on_slot(steps, PL_STEP_ADD_THREAD, slot, 0, location->thread_pointer);
	for (u32 i = 0; i < location->read_count; i++)
		add_read(steps, PL_STEP_LOAD, (struct source){ slot, location->offsets[i], .in_kernel = in_kernel },
			 slot, i + 1 == location->read_count ? location->size : sizeof(u64), 0);
	if (location->final_addend)
		add_on_slot(steps, PL_STEP_ADD_NUMBER, slot, 0, location->final_addend);
	if (location->bit_offset)
		add_on_slot(steps, PL_STEP_DIVIDE, slot, 0, 1ULL << location->bit_offset);
	if (location->bit_size < 64)
		add(steps, (struct pl_step){ .kind = PL_STEP_EXTEND,
					     .slot = slot,
					     .number = location->is_signed,
					     .size = location->bit_size });
}

static struct source moved(struct source source, u64 offset)
{
	source.offset += offset;
	return source;
}

/* Loads the word at @offset in @from into the next slot, and gives the memory that it points to. */
static struct source follow(const struct writer *writer, struct source from, u32 offset)
{
	add_read(writer->steps, PL_STEP_LOAD, moved(from, offset), from.slot + 1, sizeof(u64), 0);
	return (struct source){ from.slot + 1, .in_kernel = writer->in_kernel, .shift = from.shift };
}

static struct source follow_unless_null(const struct writer *writer, struct source from, u32 offset)
{
	struct source target = follow(writer, from, offset);

	add_on_slot(writer->steps, PL_STEP_SKIP_IF_NULL, target.slot, 0, 0);
	return target;
}

/* Neighbours are read at once. */
static void add_copy(GArray *steps, struct source from, u32 size, u32 to)
{
	struct pl_step *last = STEP(steps, steps->len - 1);

	if (last->kind == PL_STEP_COPY && !last->next && last->from == from.slot && last->to + last->size == to &&
	    last->number + last->size == from.offset && last->size + size < PL_STEP_MAX_SIZE)
		last->size += size;
	else
		add_read(steps, PL_STEP_COPY, from, 0, size, to);
}

static void write_node(const struct writer *writer, const struct pl_node *node, struct source parent);

static void write_variants(const struct writer *writer, const struct pl_node *node, struct source source)
{
	const struct pl_source_type *type = node->source.type;
	u64 mask = type->tag_size < sizeof(u64) ? (1ULL << 8 * type->tag_size) - 1 : UINT64_MAX;
	u8 tag = source.slot + 1;

	for (guint i = 0; i < node->children->len; i++) {
		const struct pl_node *variant = node->children->pdata[i];

		add_read(writer->steps, PL_STEP_LOAD, moved(source, type->tag_offset), tag, type->tag_size, 0);

		guint first = writer->steps->len;

		if (variant->source.has_tag)
			add_on_slot(writer->steps, PL_STEP_SKIP_UNLESS_EQUAL, tag, 0, variant->source.tag & mask);
		for (u64 j = 0; !variant->source.has_tag && j < type->count; j++)
			if (type->members[j].has_tag)
				add_on_slot(writer->steps, PL_STEP_SKIP_IF_EQUAL, tag, 0, type->members[j].tag & mask);
		write_node(writer, variant, source);
		end_range(writer->steps, first, 0);
	}
}

static void write_sequence(const struct writer *writer, const struct pl_node *node, struct source source)
{
	struct pl_source_type *type = node->source.type;
	const struct pl_view *view = &type->view;
	u64 element_size = pl_source_target(type)->size;
	struct source elements = source;
	u8 length = source.slot + 1;

	if (view->kind == PL_VIEW_NONE) {
		add_on_slot(writer->steps, PL_STEP_SET, length, 0, type->count);
		/* Its address moves above the length, so that the elements leave that alone. */
		elements.slot = length + 1;
		add_on_slot(writer->steps, PL_STEP_SET, elements.slot, 0, 0);
		add_on_slot(writer->steps, PL_STEP_ADD, elements.slot, source.slot, 1);
	} else {
		add_read(writer->steps, PL_STEP_LOAD, moved(source, view->count_offset), length, sizeof(u64), 0);
		add_read(writer->steps, PL_STEP_LOAD, moved(source, view->data_offset), length + 1, sizeof(u64), 0);
		elements = (struct source){ length + 1, .in_kernel = writer->in_kernel, .shift = source.shift };
	}
	if (view->count_is_end) {
		add_on_slot(writer->steps, PL_STEP_ADD, length, elements.slot, -1);
		add_on_slot(writer->steps, PL_STEP_DIVIDE, length, 0, MAX(element_size, 1));
	}
	if (!pl_node_is_whole_array(node))
		add_store(writer->steps, length, node->value + source.shift);
	for (u32 i = 0; i < node->elements; i++) {
		guint first = writer->steps->len;

		add_on_slot(writer->steps, PL_STEP_SKIP_UNLESS_ABOVE, length, 0, i);
		write_node(writer, node->children->pdata[0], elements);
		end_range(writer->steps, first, 0);
		elements.offset += element_size;
		elements.shift += node->stride;
	}
}

static void write_text(const struct writer *writer, const struct pl_node *node, struct source source)
{
	const struct pl_source_type *type = node->source.type;
	u32 most = writer->shape->limits.text, to = node->value + source.shift;
	u8 count = source.slot + 2;

	if (node->kind == PL_NODE_C_STRING) {
		add_read(writer->steps, PL_STEP_TEXT, follow_unless_null(writer, source, type->view.data_offset), 0,
			 most, to);
	} else if (node->kind == PL_NODE_CHARS && type->size > most) {
		add_read(writer->steps, PL_STEP_TEXT, source, 0, most, to);
	} else if (node->kind == PL_NODE_CHARS) {
		/* An array that is full has no NUL. */
		add_on_slot(writer->steps, PL_STEP_SET, count, 0, type->size);
		add_read(writer->steps, PL_STEP_COUNTED_TEXT, source, count, most, to);
	} else {
		add_read(writer->steps, PL_STEP_LOAD, moved(source, type->view.count_offset), count, sizeof(u64), 0);
		add_read(writer->steps, PL_STEP_COUNTED_TEXT, follow(writer, source, type->view.data_offset), count,
			 most, to);
	}
}

static void write_value(const struct writer *writer, const struct pl_node *node, struct source source)
{
	const struct pl_source_type *type = node->source.type;

	switch (node->kind) {
	case PL_NODE_BYTES:
		add_copy(writer->steps, moved(source, type->view.data_offset),
			 type->view.kind == PL_VIEW_POINTER ? sizeof(u64) : pl_node_source_size(node),
			 node->value + source.shift);
		break;
	case PL_NODE_STRUCT:
		for (guint i = 0; i < node->children->len; i++)
			write_node(writer, node->children->pdata[i], source);
		break;
	case PL_NODE_VARIANTS:
		write_variants(writer, node, source);
		break;
	case PL_NODE_POINTER:
		write_value(writer, node->children->pdata[0],
			    follow_unless_null(writer, source, type->view.data_offset));
		break;
	case PL_NODE_SEQUENCE:
		write_sequence(writer, node, source);
		break;
	case PL_NODE_OMITTED:
		break;
	default:
		write_text(writer, node, source);
	}
}

static enum pl_whereabouts whereabouts_of(const struct pl_variable *variable, const struct pl_node *node, u64 offset)
{
	const struct pl_source_type *type = node->source.type;
	const struct pl_view *view = &type->view;

	if (node->kind == PL_NODE_VARIANTS)
		return pl_variable_whereabouts(variable, offset + type->tag_offset, type->tag_size);
	if (view->kind == PL_VIEW_NONE)
		return pl_variable_whereabouts(variable, offset, pl_node_source_size(node));

	/* A view needs no capacity. */
	enum pl_whereabouts data = pl_variable_whereabouts(variable, offset + view->data_offset, sizeof(u64));

	if (data != PL_KNOWN_PLACE || view->kind == PL_VIEW_POINTER)
		return data;
	return pl_variable_whereabouts(variable, offset + view->count_offset, sizeof(u64));
}

/* A struct is missing if a member is that has no guard of its own. */
static enum pl_state state_of_own(const struct pl_variable *variable, const struct pl_node *node, u64 offset)
{
	static const enum pl_state states[] = {
		[PL_KNOWN_PLACE] = PL_STATE_PRESENT,
		[PL_OPTIMISED_OUT] = PL_STATE_OPTIMISED_OUT,
		[PL_IN_FLOAT_REGISTER] = PL_STATE_IN_FLOAT_REGISTER,
		[PL_BEYOND_REACH] = PL_STATE_UNREADABLE,
	};
	enum pl_state state = PL_STATE_PRESENT;

	if (node->kind != PL_NODE_STRUCT)
		return states[whereabouts_of(variable, node, offset)];
	for (guint i = 0; state == PL_STATE_PRESENT && i < node->children->len; i++) {
		const struct pl_node *child = node->children->pdata[i];

		if (!child->is_guarded)
			state = state_of_own(variable, child, offset + child->source.bit_offset / 8);
	}
	return state;
}

static bool is_omitted(const struct pl_node *node)
{
	return node->kind == PL_NODE_OMITTED || (node->kind == PL_NODE_POINTER && is_omitted(node->children->pdata[0]));
}

static void write_node(const struct writer *writer, const struct pl_node *node, struct source parent)
{
	struct source source = moved(parent, node->source.bit_offset / 8);
	guint first = writer->steps->len;
	enum pl_state state = PL_STATE_PRESENT;

	if (!node->is_guarded)
		return write_value(writer, node, source);
	if (is_omitted(node))
		state = node->source.type->size ? PL_STATE_TOO_LARGE : PL_STATE_UNREADABLE;
	else if (source.is_own)
		state = state_of_own(writer->variable, node, source.offset);
	if (state == PL_STATE_PRESENT)
		write_value(writer, node, source);
	add_mark(writer->steps, node->state + source.shift, state);
	end_range(writer->steps, first, node->state + source.shift);
}

/* Leaves the variable's address in the slot 0. Its pieces are first put together, in the order of their offsets. */
static struct source find_variable(const struct writer *writer)
{
	const GArray *pieces = writer->variable->pieces;

	if (pl_variable_is_in_memory(writer->variable)) {
		add_location(writer->steps, &g_array_index(pieces, struct pl_piece, 0).storage.location, 0,
			     writer->in_kernel);
		return (struct source){ .in_kernel = writer->in_kernel, .is_own = true };
	}
	for (guint i = 0; i < pieces->len; i++) {
		const struct pl_piece *piece = &g_array_index(pieces, struct pl_piece, i);

		if (!pl_piece_is_usable(writer->variable, piece))
			continue;
		add_location(writer->steps, &piece->storage.location, 0, writer->in_kernel);
		if (piece->storage.in_memory)
			add_read(writer->steps, PL_STEP_COPY, (struct source){ .in_kernel = writer->in_kernel }, 0,
				 piece->size, PL_CAPTURE_WORK + piece->offset);
		else
			add_store(writer->steps, 0, PL_CAPTURE_WORK + piece->offset);
	}
	add(writer->steps, (struct pl_step){ .kind = PL_STEP_FIND_WORK, .to = PL_CAPTURE_WORK });
	return (struct source){ .in_kernel = true, .is_own = true };
}

void pl_steps_of_variables(GArray *steps, const struct pl_shape *shape, const GArray *variables, bool in_kernel)
{
	for (guint i = 0; i < variables->len; i++) {
		const struct writer writer = { steps, shape, &g_array_index(variables, struct pl_variable, i),
					       in_kernel };
		const struct pl_node *node = shape->root->children->pdata[i];
		guint first = steps->len;

		write_node(&writer, node, find_variable(&writer));
		end_range(steps, first, node->is_guarded ? node->state : 0);
	}
}

/* Stores the low half of the slot 0 as the caller, and then the rest. A task has its two ids side by side too. */
static void finish_place(GArray *steps, u32 offset, u32 flags, u32 tid_offset)
{
	add(steps, (struct pl_step){ .kind = PL_STEP_EXTEND, .size = 32 });
	add_on_slot(steps, PL_STEP_ADD_NUMBER, 0, 0, (u64)flags << 32);
	add_store(steps, 0, offset + offsetof(struct pl_call_place, caller));
	add_on_slot(steps, PL_STEP_SET, 0, 0, 0);
	add_on_slot(steps, PL_STEP_ADD_THREAD, 0, 0, tid_offset);
	add_store(steps, 0, offset + offsetof(struct pl_call_place, kernel_tid));
}

void pl_steps_of_kernel_place(GArray *steps, u32 offset, u32 tid_offset)
{
	add_on_slot(steps, PL_STEP_SET, 0, 0, 0);
	finish_place(steps, offset, PL_PLACE_IN_KERNEL, tid_offset);
}

void pl_steps_of_call_place(GArray *steps, u32 offset, const struct pl_location *entry_sp, bool is_go, u32 flags,
			    u32 tid_offset)
{
	const struct pl_location goroutine = pl_location_of_register(pl_machine.goroutine);

	/* The depth is the top of the stack less the stack pointer. Go moves its stacks, and for others any top will
	 * do. */
	if (is_go) {
		add_location(steps, &goroutine, 0, false);
		add_store(steps, 0, offset + offsetof(struct pl_call_place, goroutine));
		add_read(steps, PL_STEP_LOAD, (struct source){ .offset = GO_STACK_TOP }, 0, sizeof(u64), 0);
	} else {
		add_on_slot(steps, PL_STEP_SET, 0, 0, 0);
	}
	add_location(steps, entry_sp, 1, false);
	add_on_slot(steps, PL_STEP_ADD, 0, 1, -1);
	add_store(steps, 0, offset + offsetof(struct pl_call_place, depth));
	if (pl_machine.has_link_register) {
		const struct pl_location link = pl_location_of_register(pl_machine.link_register);

		add_location(steps, &link, 0, false);
	} else {
		add_read(steps, PL_STEP_LOAD, (struct source){ .slot = 1 }, 0, sizeof(u32), 0);
	}
	finish_place(steps, offset, flags, tid_offset);
}
