#include "perfdata/stored_catalog.h"

#include "model/type_check.h"
#include "perfdata/features.h"

#define IS_SIGNED 1
#define IS_RELATIVE 2
/* The fewest bytes that a member or an enumerator takes. */
#define MIN_PART_SIZE 9

static void put_string(struct pl_buffer *out, const char *text)
{
	pl_put(out, text, strlen(text) + 1);
}

static u32 number_of(GHashTable *numbers, const struct pl_type *type)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(numbers, type));
}

/* Each type goes once, after its parts. They are numbered from 1, and 0 means none. */
static void put_type(struct pl_buffer *out, GHashTable *numbers, const struct pl_type *type)
{
	if (!type || number_of(numbers, type))
		return;

	u32 members = pl_type_is_compound(type) ? type->count : 0;

	put_type(out, numbers, type->element);
	for (u32 i = 0; i < members; i++)
		put_type(out, numbers, type->members[i].type);
	g_hash_table_insert(numbers, (void *)type, GUINT_TO_POINTER(g_hash_table_size(numbers) + 1));

	pl_put_binary(out, u8, type->kind);
	pl_put_binary(out, u8, type->hint);
	pl_put_binary(out, u8, (type->is_signed ? IS_SIGNED : 0) | (type->is_relative ? IS_RELATIVE : 0));
	put_string(out, type->name ?: "");
	pl_put_binary(out, u32, type->size);
	pl_put_binary(out, u32, type->count);
	pl_put_binary(out, u32, number_of(numbers, type->element));
	for (u32 i = 0; i < members; i++) {
		put_string(out, type->members[i].name);
		pl_put_binary(out, u32, number_of(numbers, type->members[i].type));
		pl_put_binary(out, u32, type->members[i].bit_offset);
		pl_put_binary(out, u32, type->members[i].bit_size);
	}
	for (u32 i = 0; type->kind == PL_TYPE_ENUM && i < type->count; i++) {
		put_string(out, type->enumerators[i].name);
		pl_put_binary(out, s64, type->enumerators[i].value);
	}
}

/* Leaves room for the size of what follows. */
static size_t begin_part(struct pl_buffer *out)
{
	pl_put_binary(out, u32, 0);
	return out->length;
}

static void end_part(struct pl_buffer *out, size_t start)
{
	memcpy(out->data + start - sizeof(u32), &(u32){ out->length - start }, sizeof(u32));
}

static void put_events(struct pl_buffer *out, const struct pl_catalog *catalog)
{
	g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
	size_t start = begin_part(out);

	for (u32 i = 0; i < catalog->events->len; i++)
		put_type(out, numbers, pl_catalog_event(catalog, i)->fields);
	end_part(out, start);
	for (u32 i = 0; i < catalog->events->len; i++) {
		const struct pl_event *event = pl_catalog_event(catalog, i);

		start = begin_part(out);
		put_string(out, event->name);
		put_string(out, event->format ?: "");
		pl_put_binary(out, u32, event->role);
		pl_put_binary(out, u32, number_of(numbers, event->fields));
		pl_put_binary(out, u32, sizeof(event->attr));
		pl_put(out, &event->attr, sizeof(event->attr));
		pl_put_binary(out, u32, event->ids->len);
		pl_put(out, event->ids->data, event->ids->len * sizeof(u64));
		end_part(out, start);
	}
}

void pl_catalog_put(struct pl_buffer *out, const struct pl_catalog *catalog)
{
	g_auto(pl_buffer) body = {};

	for (u32 feature = 0; feature <= PL_FEATURE_EVENTS; feature++, body.length = 0) {
		if (feature == PL_FEATURE_BUILD_ID)
			pl_build_ids_put(&body, catalog->build_ids);
		else if (feature == PL_FEATURE_EVENTS)
			put_events(&body, catalog);
		else if (!pl_feature_put(&body, feature, &catalog->host))
			continue;
		pl_put_binary(out, u32, feature);
		pl_put_binary(out, u32, body.length);
		pl_put(out, body.data, body.length);
	}
}

struct taker {
	struct pl_catalog *catalog;
	GPtrArray *types; /* by number */
	GHashTable *checker;
	GError **error;
};

static bool fail_damaged(GError **error)
{
	return pl_fail(error, PL_ERROR_DATA, "the list of events and their types is damaged");
}

static const char *take_name(struct taker *taker, struct pl_cursor *cursor)
{
	return pl_types_strdup(taker->catalog->types, pl_take_string(cursor));
}

static const struct pl_type *take_reference(struct taker *taker, struct pl_cursor *cursor)
{
	u32 number = pl_take_u32(cursor);

	cursor->overrun |= number >= taker->types->len;
	return cursor->overrun ? NULL : taker->types->pdata[number];
}

static void take_members(struct taker *taker, struct pl_cursor *cursor, struct pl_type *type)
{
	struct pl_member *members = pl_types_alloc(taker->catalog->types, type->count * sizeof(*members));

	type->members = members;
	for (u32 i = 0; i < type->count; i++) {
		members[i].name = take_name(taker, cursor);
		members[i].type = take_reference(taker, cursor);
		members[i].bit_offset = pl_take_u32(cursor);
		members[i].bit_size = pl_take_u32(cursor);
		cursor->overrun |= !members[i].type;
	}
}

static void take_enumerators(struct taker *taker, struct pl_cursor *cursor, struct pl_type *type)
{
	struct pl_enumerator *values = pl_types_alloc(taker->catalog->types, type->count * sizeof(*values));

	type->enumerators = values;
	for (u32 i = 0; i < type->count; i++) {
		values[i].name = take_name(taker, cursor);
		values[i].value = pl_take_u64(cursor);
	}
}

static bool take_type(struct taker *taker, struct pl_cursor *cursor)
{
	struct pl_type *type = pl_types_alloc(taker->catalog->types, sizeof(*type));
	u8 kind = pl_take_u8(cursor), hint = pl_take_u8(cursor), flags = pl_take_u8(cursor);

	type->kind = kind;
	type->hint = hint < PL_HINT_COUNT ? hint : PL_HINT_NONE;
	type->is_signed = flags & IS_SIGNED;
	type->is_relative = flags & IS_RELATIVE;
	type->name = take_name(taker, cursor);
	type->size = pl_take_u32(cursor);
	type->count = pl_take_u32(cursor);
	type->element = take_reference(taker, cursor);
	if (pl_type_is_compound(type) || type->kind == PL_TYPE_ENUM) {
		if (type->count > pl_cursor_left(cursor) / MIN_PART_SIZE)
			return fail_damaged(taker->error);
		if (type->kind == PL_TYPE_ENUM)
			take_enumerators(taker, cursor, type);
		else
			take_members(taker, cursor, type);
	}
	if (cursor->overrun)
		return fail_damaged(taker->error);
	g_ptr_array_add(taker->types, type);
	return pl_type_check(taker->checker, type, taker->error);
}

struct pl_event *pl_catalog_add_stored(struct pl_catalog *catalog, const char *name, const struct perf_event_attr *attr,
				       struct pl_cursor *ids, u64 id_count, GError **error)
{
	if (catalog->events->len == PL_MAX_EVENTS || id_count > PL_MAX_SAMPLE_IDS - g_hash_table_size(catalog->by_id)) {
		pl_fail(error, PL_ERROR_DATA, "too many events: the limits are %d events and %d sample ids",
			PL_MAX_EVENTS, PL_MAX_SAMPLE_IDS);
		return NULL;
	}

	struct pl_event *event = pl_catalog_add(catalog, name, attr);

	for (u64 i = 0; i < id_count && !ids->overrun; i++) {
		u64 id = pl_take_u64(ids);

		if (!pl_catalog_find_id(catalog, id))
			pl_catalog_add_id(catalog, event, id);
	}
	return event;
}

static bool take_event(struct taker *taker, struct pl_cursor *cursor)
{
	const char *name = pl_take_string(cursor);
	const char *format = pl_take_string(cursor);
	u32 role = pl_take_u32(cursor);
	const struct pl_type *fields = take_reference(taker, cursor);
	struct pl_cursor bytes = pl_take_part(cursor, pl_take_u32(cursor));
	u32 id_count = pl_take_u32(cursor);
	struct perf_event_attr attr = {};

	if (cursor->overrun || !pl_cursor_left(&bytes) || (fields && fields->kind != PL_TYPE_STRUCT))
		return fail_damaged(taker->error);
	memcpy(&attr, bytes.at, MIN(pl_cursor_left(&bytes), sizeof(attr)));

	struct pl_event *event = pl_catalog_add_stored(taker->catalog, name, &attr, cursor, id_count, taker->error);

	if (!event)
		return false;
	event->role = role < PL_ROLE_COUNT ? role : PL_ROLE_PLAIN;
	event->fields = fields;
	event->format = format[0] ? g_strdup(format) : NULL;
	if (cursor->overrun)
		return fail_damaged(taker->error);
	return true;
}

static bool take_events(struct pl_cursor *cursor, struct pl_catalog *catalog, GError **error)
{
	g_autoptr(GPtrArray) types = g_ptr_array_new();
	g_autoptr(GHashTable) checker = pl_type_checker_new();
	struct taker taker = { catalog, types, checker, error };
	struct pl_cursor part = pl_take_part(cursor, pl_take_u32(cursor));

	g_ptr_array_add(types, NULL);
	while (pl_cursor_left(&part))
		if (!take_type(&taker, &part))
			return false;
	while (pl_cursor_left(cursor)) {
		part = pl_take_part(cursor, pl_take_u32(cursor));
		if (!take_event(&taker, &part))
			return false;
	}
	return true;
}

struct pl_catalog *pl_catalog_take(struct pl_cursor *cursor, GError **error)
{
	g_autoptr(pl_catalog) catalog = pl_catalog_new();

	while (pl_cursor_left(cursor)) {
		u32 feature = pl_take_u32(cursor);
		struct pl_cursor body = pl_take_part(cursor, pl_take_u32(cursor));

		if (feature == PL_FEATURE_EVENTS && !take_events(&body, catalog, error))
			return NULL;
		if (feature == PL_FEATURE_BUILD_ID)
			pl_build_ids_take(&body, catalog->build_ids);
		pl_feature_take(&body, feature, &catalog->host);
		if (body.overrun) {
			fail_damaged(error);
			return NULL;
		}
	}
	return g_steal_pointer(&catalog);
}
