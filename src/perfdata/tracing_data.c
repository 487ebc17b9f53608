#include "perfdata/tracing_data.h"

#include <unistd.h>

#include "perfdata/event_format.h"

#define MAGIC "\x17\x08\x44tracing"
/* Of the formats in use, each counted once for every event that has it. */
#define MAX_FORMAT_BYTES (16 * 1024 * 1024)

/* It describes ftrace's pages, which a perf.data does not have, but readers insist on it. */
static const char page_format[] = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
				  "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
				  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
				  "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";

static void put_sized(struct pl_buffer *out, const char *text, size_t size)
{
	pl_put_binary(out, u64, size);
	pl_put(out, text, size);
}

static void put_system(struct pl_buffer *out, const struct pl_event *event, u32 id)
{
	g_auto(pl_buffer) format = {};

	if (event->format)
		pl_put_text(&format, event->format);
	else
		pl_event_format_put(&format, event, id);
	pl_put(out, event->name, MIN(strcspn(event->name, ":"), NAME_MAX));
	pl_put_char(out, '\0');
	pl_put_binary(out, u32, 1);
	put_sized(out, format.data, format.length);
}

void pl_tracing_data_put(struct pl_buffer *out, const struct pl_catalog *catalog, const struct perf_event_attr *attrs)
{
	g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
	g_auto(pl_buffer) systems = {};

	for (u32 i = 0; i < catalog->events->len; i++)
		if (attrs[i].type == PERF_TYPE_TRACEPOINT && g_hash_table_add(ids, GSIZE_TO_POINTER(attrs[i].config)))
			put_system(&systems, pl_catalog_event(catalog, i), attrs[i].config);
	if (!systems.length)
		return;
	pl_put(out, MAGIC "0.6", sizeof(MAGIC "0.6"));
	pl_put_binary(out, u8, G_BYTE_ORDER == G_BIG_ENDIAN);
	pl_put_binary(out, u8, sizeof(long));
	pl_put_binary(out, u32, getpagesize());
	pl_put(out, "header_page", sizeof("header_page"));
	put_sized(out, page_format, strlen(page_format));
	pl_put(out, "header_event", sizeof("header_event"));
	put_sized(out, "", 0);
	pl_put_binary(out, u32, 0); /* ftrace's own formats */
	pl_put_binary(out, u32, g_hash_table_size(ids));
	pl_put(out, systems.data, systems.length);
	pl_put_binary(out, u32, 0); /* kallsyms */
	pl_put_binary(out, u32, 0); /* printk formats */
	pl_put_binary(out, u64, 0); /* command names */
}

struct found_format {
	const char *system;
	char *text;
};

static void free_found(void *data)
{
	g_free(((struct found_format *)data)->text);
	g_free(data);
}

static void take_system(struct pl_cursor *cursor, const char *system, GHashTable *by_id)
{
	for (u32 left = pl_take_u32(cursor); left && !cursor->overrun; left--) {
		u64 size = pl_take_u64(cursor);
		const char *text = pl_take(cursor, size);
		struct found_format found = { system, text ? g_strndup(text, size) : g_strdup("") };
		const char *id = strstr(found.text, "\nID:");

		if (id)
			g_hash_table_insert(by_id, GSIZE_TO_POINTER(g_ascii_strtoull(id + strlen("\nID:"), NULL, 10)),
					    g_memdup2(&found, sizeof(found)));
		else
			g_free(found.text);
	}
}

static bool describe(struct pl_catalog *catalog, struct pl_event *event, const struct found_format *found,
		     GError **error)
{
	if (!event->name && g_str_has_prefix(found->text, "name: ")) {
		const char *name = found->text + strlen("name: ");

		event->name = g_strdup_printf("%.255s:%.*s", found->system, (int)strcspn(name, "\n"), name);
	}
	return pl_event_set_format(catalog, event, found->text, error);
}

bool pl_tracing_data_take(struct pl_cursor *cursor, struct pl_catalog *catalog, GError **error)
{
	g_autoptr(GHashTable) by_id = g_hash_table_new_full(NULL, NULL, NULL, free_found);
	bool has_magic = g_str_has_prefix(pl_take_string(cursor), MAGIC);
	size_t used = 0;

	cursor->swapped = pl_take_u8(cursor) != (G_BYTE_ORDER == G_BIG_ENDIAN);
	pl_take(cursor, sizeof(u8) + sizeof(u32));
	for (int header = 0; header < 2; header++) {
		pl_take_string(cursor);
		pl_take(cursor, pl_take_u64(cursor));
	}
	take_system(cursor, "ftrace", by_id);
	for (u32 left = pl_take_u32(cursor); left && !cursor->overrun; left--)
		take_system(cursor, pl_take_string(cursor), by_id);
	if (!has_magic || cursor->overrun)
		return pl_fail(error, PL_ERROR_DATA, "the tracepoint formats are damaged");

	for (u32 i = 0; i < catalog->events->len; i++) {
		struct pl_event *event = pl_catalog_event(catalog, i);
		const struct found_format *found = g_hash_table_lookup(by_id, GSIZE_TO_POINTER(event->attr.config));

		if (event->attr.type != PERF_TYPE_TRACEPOINT || !found || event->fields)
			continue;
		used += strlen(found->text);
		if (used > MAX_FORMAT_BYTES)
			return pl_fail(error, PL_ERROR_DATA, "the tracepoint formats pass the limit of %d MiB",
				       MAX_FORMAT_BYTES >> 20);
		if (!describe(catalog, event, found, error))
			return false;
	}
	return true;
}
