/* A format is flat, so a.b[2].c becomes the field a_b_2_c. It is printed under its real name. */
#include "perfdata/event_format.h"
#include "model/optional.h"

#define MAX_FIELDS 1024
/* Of an array of numbers, perf prints this many. Its converters get them all. */
#define MAX_PRINTED_ELEMENTS 64

struct maker {
	struct pl_buffer *fields;
	struct pl_buffer text;	    /* the print format */
	struct pl_buffer arguments; /* its arguments */
	GHashTable *names;
	const struct pl_type *type; /* of the whole record */
	GHashTable *states;	    /* the offset of an optional's state to that field's name */
	const char *state;	    /* of the field that is being added; NULL if it is always there */
};

bool pl_event_fits_tracepoint(const struct pl_event *event)
{
	for (u32 i = 0; event->fields && i < event->fields->count; i++)
		if (event->fields->members[i].bit_offset < PL_COMMON_FIELDS_SIZE * 8)
			return false;
	return event->fields && event->attr.sample_type & PERF_SAMPLE_RAW;
}

static char *identifier(const char *text)
{
	GString *name = g_string_new(g_ascii_isalpha(*text) || *text == '_' ? "" : "_");

	for (; *text; text++)
		if (*text != ']')
			g_string_append_c(name, g_ascii_isalnum(*text) ? *text : '_');
	return g_string_free(name, false);
}

static const char *unique_name(struct maker *maker, const char *path)
{
	char *name = identifier(path);

	while (g_hash_table_contains(maker->names, name) || g_str_has_prefix(name, "common_")) {
		g_autofree char *taken = name;

		name = g_strdup_printf("_%u_%s", g_hash_table_size(maker->names), taken);
	}
	g_hash_table_add(maker->names, name);
	return name;
}

static void declare(struct maker *maker, const char *type, const char *name, const char *suffix, u32 offset, u32 size,
		    bool is_signed)
{
	pl_put_format(maker->fields, "\tfield:%s %s%s;\toffset:%u;\tsize:%u;\tsigned:%d;\n", type, name, suffix, offset,
		      size, is_signed);
}

static const char *integer_name(u32 size, bool is_signed)
{
	static const char *const names[][2] = {
		[1] = { "u8", "s8" }, [2] = { "u16", "s16" }, [4] = { "u32", "s32" }, [8] = { "u64", "s64" }
	};

	return names[size][is_signed];
}

/* Prints the low @bits of @value. Perf reads every field as unsigned, so the sign is extended here. */
static void print_number(struct maker *maker, const struct pl_type *type, const char *value, u32 bits)
{
	bool is_hex = type->kind == PL_TYPE_FLOAT || type->hint == PL_HINT_HEX || type->hint == PL_HINT_POINTER;
	g_autofree char *number = NULL;

	if (type->hint == PL_HINT_PORT && bits == 16)
		number = g_strdup_printf("((%s & 255) << 8) | (%s >> 8)", value, value);
	else if (type->is_signed && !is_hex && bits < 64)
		number = g_strdup_printf("((%s + %llu) & %llu) - %llu", value, 1ULL << (bits - 1), (1ULL << bits) - 1,
					 1ULL << (bits - 1));
	if (!maker->state) {
		pl_put_text(&maker->text, is_hex ? "0x%llx" : type->is_signed ? "%lld" : "%llu");
		pl_put_format(&maker->arguments, ", %s", number ?: value);
		return;
	}
	/* A format has no conditions. But a missing number is 0, which a precision of 0 prints as nothing. */
	pl_put_text(&maker->text, is_hex ? "%#.*llx" : type->is_signed ? "%.*lld" : "%.*llu");
	pl_put_format(&maker->arguments, ", REC->%s == %d, %s", maker->state, PL_STATE_PRESENT, number ?: value);
}

static void add_bytes(struct maker *maker, const char *name, u32 offset, u32 size, enum pl_hint hint)
{
	g_autofree char *suffix = g_strdup_printf("[%u]", size);

	declare(maker, "u8", name, suffix, offset, size, false);
	if (hint == PL_HINT_IPV4 || pl_hint_is_long_address(hint)) {
		pl_put_text(&maker->text, hint == PL_HINT_IPV4 ? "%pI4" : "%pI6c");
		pl_put_format(&maker->arguments, ", REC->%s", name);
	} else {
		pl_put_text(&maker->text, "%s");
		pl_put_format(&maker->arguments, ", __print_hex(REC->%s, %u)", name, size);
	}
}

/* The field is the whole bytes that hold the bits. */
static void add_bitfield(struct maker *maker, const char *name, const struct pl_member *leaf)
{
	u32 shift = leaf->bit_offset % 8, offset = leaf->bit_offset / 8;
	u32 needed = (shift + leaf->bit_size + 7) / 8, size = 1;

	if (needed > sizeof(u64))
		return add_bytes(maker, name, offset, needed, PL_HINT_NONE);
	while (size < needed)
		size *= 2;
	/* It grows backwards, where there is always more of the record. */
	shift += (size - needed) * 8;
	declare(maker, integer_name(size, false), name, "", offset - (size - needed), size, false);

	g_autofree char *value =
		g_strdup_printf("((REC->%s >> %u) & %" PRIu64 ")", name, shift, UINT64_MAX >> (64 - leaf->bit_size));

	print_number(maker, leaf->type, value, leaf->bit_size);
}

static void add_array(struct maker *maker, const char *name, u32 offset, const struct pl_type *type)
{
	const struct pl_type *element = type->element;
	g_autofree char *suffix = g_strdup_printf("[%u]", type->count);

	declare(maker, integer_name(element->size, element->is_signed), name, suffix, offset, type->size,
		element->is_signed);
	pl_put_char(&maker->text, '[');
	for (u32 i = 0; i < MIN(type->count, MAX_PRINTED_ELEMENTS); i++) {
		g_autofree char *value = g_strdup_printf("(REC->%s[%u])", name, i);

		pl_put_text(&maker->text, i ? ", " : "");
		print_number(maker, element, value, element->size * 8);
	}
	pl_put_text(&maker->text, type->count > MAX_PRINTED_ELEMENTS ? ", ...]" : "]");
}

static void add_dynamic(struct maker *maker, const char *name, u32 offset, const struct pl_type *type)
{
	bool is_text = type->kind == PL_TYPE_STRING;
	const char *place = type->is_relative ? "rel_" : "";
	g_autofree char *declared =
		g_strdup_printf("%s %s[]", type->is_relative ? "__rel_loc" : "__data_loc", is_text ? "char" : "u8");

	declare(maker, declared, name, "", offset, type->size, false);
	pl_put_text(&maker->text, maker->state ? "%.*s" : "%s");
	if (maker->state)
		pl_put_format(&maker->arguments, ", (REC->%s == %d) ? %d : 0", maker->state, PL_STATE_PRESENT,
			      G_MAXUINT16);
	if (is_text)
		pl_put_format(&maker->arguments, ", __get_%sstr(%s)", place, name);
	else
		pl_put_format(&maker->arguments,
			      ", __print_hex(__get_%sdynamic_array(%s), __get_%sdynamic_array_len(%s))", place, name,
			      place, name);
}

static void add_field(struct maker *maker, const char *name, const struct pl_member *leaf)
{
	const struct pl_type *type = leaf->type;
	u32 offset = leaf->bit_offset / 8;
	g_autofree char *value = g_strdup_printf("REC->%s", name);
	g_autofree char *suffix = g_strdup_printf("[%u]", type->size);

	if (leaf->bit_size) {
		add_bitfield(maker, name, leaf);
	} else if (type->kind == PL_TYPE_STRING || type->kind == PL_TYPE_SEQUENCE) {
		add_dynamic(maker, name, offset, type);
	} else if (type->kind == PL_TYPE_CHARS) {
		declare(maker, "char", name, suffix, offset, type->size, false);
		pl_put_text(&maker->text, "%s");
		pl_put_format(&maker->arguments, ", %s", value);
	} else if ((type->hint == PL_HINT_IPV4 && type->size == 4) ||
		   (pl_hint_is_long_address(type->hint) && type->size == 16)) {
		add_bytes(maker, name, offset, type->size, type->hint);
	} else if ((type->kind == PL_TYPE_ARRAY ? type->element : type)->size > sizeof(u64)) {
		add_bytes(maker, name, offset, type->size, PL_HINT_NONE);
	} else if (type->kind == PL_TYPE_ARRAY) {
		add_array(maker, name, offset, type);
	} else {
		declare(maker, integer_name(type->size, type->is_signed), name, "", offset, type->size,
			type->is_signed);
		print_number(maker, type, value, type->size * 8);
	}
}

/* Prints why the leaf is missing, if it is. The field of a state is named after the first leaf that has it. */
static void add_state(struct maker *maker, const struct pl_member *leaf)
{
	struct pl_member guard;

	maker->state = NULL;
	if (!pl_type_guard(maker->type, leaf, &guard))
		return;
	maker->state = g_hash_table_lookup(maker->states, GUINT_TO_POINTER(guard.bit_offset));
	if (!maker->state) {
		g_autofree char *path = g_strconcat(leaf->name, "__state", NULL);

		maker->state = unique_name(maker, path);
		declare(maker, "u8", maker->state, "", guard.bit_offset / 8, 1, false);
		g_hash_table_insert(maker->states, GUINT_TO_POINTER(guard.bit_offset), (char *)maker->state);
	}
	pl_put_text(&maker->text, "%s");
	pl_put_format(&maker->arguments, ", __print_symbolic(REC->%s", maker->state);
	for (int state = 0; state < PL_STATE_COUNT; state++)
		pl_put_format(&maker->arguments, ", { %d, \"%s\" }", state,
			      state == PL_STATE_PRESENT ? "" : pl_state_text(state));
	pl_put_char(&maker->arguments, ')');
}

static bool add_leaf(void *data, const struct pl_member *leaf)
{
	struct maker *maker = data;
	g_autofree char *label = g_strdup(leaf->name);

	if (!leaf->type->size)
		return true;
	if (g_hash_table_size(maker->names) >= MAX_FIELDS)
		return false;
	g_strcanon(label, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS ".[]", '_');
	pl_put_format(&maker->text, "%s%s=", maker->text.length ? " " : "", label);
	add_state(maker, leaf);
	add_field(maker, unique_name(maker, leaf->name), leaf);
	return true;
}

void pl_event_format_put(struct pl_buffer *out, const struct pl_event *event, u32 id)
{
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	const char *colon = strchr(event->name, ':');
	g_autofree char *name = identifier(colon ? colon + 1 : event->name);
	g_autoptr(GHashTable) states = g_hash_table_new(NULL, NULL);
	struct maker maker = { .fields = out, .names = names, .type = event->fields, .states = states };

	pl_put_format(out, "name: %s\nID: %u\nformat:\n", name, id);
	declare(&maker, "unsigned short", "common_type", "", 0, 2, false);
	declare(&maker, "unsigned char", "common_flags", "", 2, 1, false);
	declare(&maker, "unsigned char", "common_preempt_count", "", 3, 1, false);
	declare(&maker, "int", "common_pid", "", 4, 4, true);
	pl_put_char(out, '\n');
	if (pl_event_fits_tracepoint(event) && !pl_type_walk_leaves(event->fields, true, add_leaf, &maker))
		pl_put_text(&maker.text, " ...");
	pl_put_text(out, "\nprint fmt: \"");
	pl_put(out, maker.text.data, maker.text.length);
	pl_put_char(out, '"');
	pl_put(out, maker.arguments.data, maker.arguments.length);
	pl_put_char(out, '\n');
	pl_buffer_clear(&maker.text);
	pl_buffer_clear(&maker.arguments);
}
