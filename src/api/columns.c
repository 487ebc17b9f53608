#include "api/columns.h"

#include <sys/mman.h>

#include "base/nearest.h"
#include "model/optional.h"

#define FIRST_ROWS 16
#define HUGE_PAGE (2 << 20)

/* Where a column's values come from. Those from COMM on are coded. */
enum origin {
	FROM_SAMPLE,
	FROM_BYTES, /* a field that is stored as NumPy wants it */
	FROM_BITS,  /* a bitfield or a bool */
	FROM_PORT,
	FROM_COMM,
	FROM_FIELD,
	FROM_RAW,
	FROM_STACK,
	FROM_SYMBOL,
};

struct column {
	enum origin origin;
	u32 offset; /* in struct pl_sample, or in the raw record */
	u32 size;   /* of a row */
	char *data;
	char *name;
	const char *type;
	bool is_list;
	struct pl_member member;
	bool may_be_missing;
	/* For a coded column. */
	GHashTable *codes;	 /* JSON to its place in @values */
	struct pl_buffer values; /* JSON, with commas between */
	u32 last_code;
	char last_comm[G_SIZEOF_MEMBER(struct pl_task, comm)]; /* the next row often shares it */
};

struct pl_columns {
	GArray *columns; /* struct column */
	u64 rows;
	u64 room; /* for rows */
	size_t row_size;
	struct pl_buffer json;
	struct pl_printer printer; /* into @json */
};

static struct column *column_at(const struct pl_columns *table, guint index)
{
	return &g_array_index(table->columns, struct column, index);
}

static struct pl_value value_of(const struct column *column, const struct pl_sample *sample)
{
	struct pl_value fields = pl_sample_fields(sample);

	return pl_value_member(&fields, &column->member);
}

static void print_symbol(struct pl_printer *printer, const struct pl_sample *sample)
{
	const char *symbol = pl_stacks_of_ip(printer->stream->stacks, sample).symbol;

	if (symbol)
		pl_put_json_text(printer->out, symbol);
	else
		pl_put_text(printer->out, "null");
}

static void print_payload(struct pl_buffer *out, const struct pl_sample *sample)
{
	const struct pl_member *payload = pl_event_payload(sample->event);
	struct pl_value fields = pl_sample_fields(sample), whole = payload ? pl_value_member(&fields, payload) : fields;
	size_t size = whole.size;
	const u8 *bytes = payload ? pl_value_bytes(&whole, &size) : whole.data;

	pl_put_char(out, '"');
	for (size_t i = 0; i < size; i++)
		pl_put_hex(out, bytes[i], 2);
	pl_put_char(out, '"');
}

static void print_value(struct pl_printer *printer, const struct column *column, const struct pl_item *item)
{
	struct pl_value value = value_of(column, &item->sample);
	struct pl_value fields = pl_sample_fields(&item->sample);

	printer->pid = item->sample.pid;
	if (column->may_be_missing && pl_value_is_missing(&fields, &column->member)) {
		pl_put_text(printer->out, "null");
	} else if (column->origin == FROM_COMM) {
		pl_put_json_text(printer->out, item->task->comm);
	} else if (column->origin == FROM_FIELD) {
		pl_print_json_value(printer, &value);
	} else if (column->origin == FROM_STACK) {
		pl_print_json_stack(printer, &item->sample);
	} else if (column->origin == FROM_SYMBOL) {
		print_symbol(printer, &item->sample);
	} else {
		print_payload(printer->out, &item->sample);
	}
}

/* Adds the bytes that a new value takes to @size. */
static u32 find_code(struct pl_columns *table, struct column *column, const struct pl_item *item, size_t *size)
{
	void *code;

	table->json.length = 0;
	print_value(&table->printer, column, item);
	pl_put_char(&table->json, '\0');
	if (g_hash_table_lookup_extended(column->codes, table->json.data, NULL, &code))
		return GPOINTER_TO_UINT(code);
	code = GUINT_TO_POINTER(g_hash_table_size(column->codes));
	g_hash_table_insert(column->codes, g_strdup(table->json.data), code);
	pl_put_text(&column->values, code ? "," : "");
	pl_put_text(&column->values, table->json.data);
	*size += 2 * table->json.length;
	return GPOINTER_TO_UINT(code);
}

static u64 number_of(const struct column *column, const struct pl_sample *sample)
{
	struct pl_value value = value_of(column, sample);
	u64 number = pl_value_int(&value);

	if (column->origin == FROM_PORT)
		return GUINT16_FROM_BE(number);
	return value.type->kind == PL_TYPE_BOOL ? number != 0 : number;
}

/* Room that is never written costs nothing, while copying and small page faults cost as much as the decoding. */
G_GNUC_NO_INLINE static void grow(struct pl_columns *table)
{
	table->room = MAX(table->room * (table->room * table->row_size < 4 * HUGE_PAGE ? 16 : 2), FIRST_ROWS);
	for (guint i = 0; i < table->columns->len; i++) {
		struct column *column = column_at(table, i);
		size_t size = table->room * column->size + sizeof(u64); /* a narrow number is stored as a wide one */
		char *old = column->data;

		column->data = g_aligned_alloc(1, size, size > HUGE_PAGE ? HUGE_PAGE : sizeof(u64));
		if (size > HUGE_PAGE)
			madvise(column->data, size, MADV_HUGEPAGE);
		if (old)
			memcpy(column->data, old, table->rows * column->size);
		g_aligned_free(old);
	}
}

/* Returns the bytes that a new coded value takes. */
G_GNUC_NO_INLINE static size_t store(struct pl_columns *table, struct column *column, const struct pl_item *item,
				     char *to)
{
	const struct pl_sample *sample = &item->sample;
	size_t size = 0;

	if (column->origin == FROM_BYTES && column->offset + column->size > sample->raw_size)
		memset(to, 0, column->size);
	else if (column->origin == FROM_BYTES)
		memcpy(to, sample->raw + column->offset, column->size);
	else if (column->origin == FROM_BITS || column->origin == FROM_PORT)
		memcpy(to, &(u64){ number_of(column, sample) }, sizeof(u64));
	else
		memcpy(to, &(u32){ column->last_code = find_code(table, column, item, &size) }, sizeof(u32));
	if (column->origin == FROM_COMM)
		memcpy(column->last_comm, item->task->comm, sizeof(column->last_comm));
	return size;
}

size_t pl_columns_add(struct pl_columns *table, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;
	struct column *column = (struct column *)table->columns->data; /* NULL when there are none */
	size_t size = table->row_size;
	u64 row = table->rows;

	if (G_UNLIKELY(row == table->room))
		grow(table);
	for (guint left = table->columns->len; left--; column++) {
		char *to = column->data + row * column->size;

		/* The next row overwrites what a narrow number gets too much. */
		if (column->origin == FROM_SAMPLE)
			memcpy(to, (const u8 *)sample + column->offset, sizeof(u64));
		else if (column->origin == FROM_BYTES && column->size <= sizeof(u64) &&
			 column->offset + sizeof(u64) <= sample->raw_size)
			memcpy(to, sample->raw + column->offset, sizeof(u64));
		else if (column->origin == FROM_COMM && row &&
			 !memcmp(column->last_comm, item->task->comm, sizeof(column->last_comm)))
			memcpy(to, &column->last_code, sizeof(u32));
		else
			size += store(table, column, item, to);
	}
	table->rows++;
	return size;
}

static void take_column(struct column *column, struct pl_buffer *out)
{
	pl_put_text(out, "{\"name\":");
	pl_put_json_text(out, column->name);
	pl_put_format(out, ",\"type\":\"%s\",\"is_list\":%s,\"address\":%" PRIuPTR, column->type,
		      column->is_list ? "true" : "false", (uintptr_t)g_steal_pointer(&column->data));
	if (column->codes) {
		pl_put_text(out, ",\"values\":[");
		pl_put(out, column->values.data, column->values.length);
		pl_put_text(out, "]}");
		pl_buffer_clear(&column->values);
		g_hash_table_remove_all(column->codes);
	} else {
		pl_put_format(out, ",\"count\":%u}", column->is_list ? column->member.type->count : 1);
	}
}

void pl_columns_take(struct pl_columns *table, struct pl_buffer *out)
{
	if (!table->room) /* an empty column has an address too */
		grow(table);
	pl_put_format(out, "{\"rows\":%" PRIu64 ",\"columns\":[", table->rows);
	for (guint i = 0; i < table->columns->len; i++) {
		pl_put_text(out, i ? "," : "");
		take_column(column_at(table, i), out);
	}
	pl_put_text(out, "]}");
	table->rows = table->room = 0;
}

/* NumPy's name for a number that JSON shows as one too. NULL for any other type. */
static const char *number_type(const struct pl_type *type)
{
	static const char *const integers[][2] = { [1] = { "uint8", "int8" },
						   [2] = { "uint16", "int16" },
						   [4] = { "uint32", "int32" },
						   [8] = { "uint64", "int64" } };

	if (type->hint == PL_HINT_IPV4 || type->hint == PL_HINT_SYMBOL || type->hint == PL_HINT_SYSCALL)
		return NULL;
	if (type->kind == PL_TYPE_FLOAT && type->size == sizeof(float))
		return "float32";
	if (type->kind == PL_TYPE_FLOAT && type->size == sizeof(double))
		return "float64";
	if (type->kind == PL_TYPE_BOOL)
		return type->size == 1 ? "bool" : NULL;
	return type->kind == PL_TYPE_INT && type->size <= sizeof(u64) ? integers[type->size][type->is_signed] : NULL;
}

static bool add_field(void *columns, const struct pl_member *leaf)
{
	const struct pl_type *type = leaf->type;
	bool is_address = pl_hint_is_long_address(type->hint) || type->hint == PL_HINT_PADDED_IP;
	bool is_list = (type->kind == PL_TYPE_ARRAY && !is_address) || type->kind == PL_TYPE_SEQUENCE;
	const struct pl_type *element = is_list ? type->element : type;
	struct column column = { FROM_BYTES, leaf->bit_offset / 8, type->size, .member = *leaf, .is_list = is_list };
	bool is_port = element->hint == PL_HINT_PORT && element->size == sizeof(u16);

	column.name = g_strdup(leaf->name);
	column.type = number_type(element) ?: "text";
	if (!number_type(element) || type->kind == PL_TYPE_SEQUENCE || (is_list && is_port))
		column.origin = FROM_FIELD;
	else if (is_port)
		column.origin = FROM_PORT;
	else if (leaf->bit_size || type->kind == PL_TYPE_BOOL)
		column.origin = FROM_BITS;
	g_array_append_val(columns, column);
	return ((GArray *)columns)->len <= PL_MAX_COLUMNS;
}

/* No array of numbers can say that one is missing. */
static void mark_optional_columns(struct pl_columns *table, const struct pl_event *event)
{
	for (guint i = 0; i < table->columns->len; i++) {
		struct column *column = column_at(table, i);
		struct pl_member guard;

		column->may_be_missing = pl_type_guard(event->fields, &column->member, &guard);
		if (column->may_be_missing)
			column->origin = FROM_FIELD;
	}
}

static bool has_column(const struct pl_columns *table, const char *name)
{
	for (guint i = 0; i < table->columns->len; i++)
		if (!strcmp(column_at(table, i)->name, name))
			return true;
	return false;
}

/* What comes with every event goes first, and gives way to a field of the same name. */
static void add_common_columns(struct pl_columns *table, const struct pl_event *event)
{
#define AT(member) offsetof(struct pl_sample, member)
	static const struct {
		const char *name;
		const char *type;
		u64 sampled;
		enum origin origin;
		u32 offset;
	} common[] = {
		{ "time", "int64", PERF_SAMPLE_TIME, FROM_SAMPLE, AT(time) },
		{ "cpu", "int32", PERF_SAMPLE_CPU, FROM_SAMPLE, AT(cpu) },
		{ "pid", "int32", PERF_SAMPLE_TID, FROM_SAMPLE, AT(pid) },
		{ "tid", "int32", PERF_SAMPLE_TID, FROM_SAMPLE, AT(tid) },
		{ "comm", "text", PERF_SAMPLE_TID, FROM_COMM, 0 },
		{ "ip", "uint64", PERF_SAMPLE_IP, FROM_SAMPLE, AT(ip) },
		{ "symbol", "text", PERF_SAMPLE_IP, FROM_SYMBOL, 0 },
		{ "addr", "uint64", PERF_SAMPLE_ADDR, FROM_SAMPLE, AT(addr) },
		{ "period", "uint64", PERF_SAMPLE_PERIOD, FROM_SAMPLE, AT(period) },
		{ "raw", "raw", PERF_SAMPLE_RAW, FROM_RAW, 0 },
		{ "stack", "stack", PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER, FROM_STACK, 0 },
	};
	u64 sampled = event->attr.sample_type;

	if (event->fields && !pl_event_payload(event))
		sampled &= ~(u64)PERF_SAMPLE_RAW;
	if (!event->fields && !pl_event_is_bpf_output(event))
		sampled |= PERF_SAMPLE_PERIOD;
	for (size_t i = G_N_ELEMENTS(common); i--;) {
		struct column column = { common[i].origin, common[i].offset, .type = common[i].type };
		struct pl_member field;

		if (!(sampled & common[i].sampled) || (common[i].origin == FROM_SYMBOL && !pl_event_is_profile(event)))
			continue;

		bool is_taken = event->fields && pl_type_find(event->fields, common[i].name, &field);

		column.size = g_str_has_suffix(column.type, "64") ? sizeof(u64) : sizeof(u32);
		column.name = g_strconcat(is_taken ? "common_" : "", common[i].name, NULL);
		g_array_prepend_val(table->columns, column);
	}
}

static bool keep_wanted(struct pl_columns *table, const struct pl_event *event, const char *const *wanted,
			GError **error)
{
	for (const char *const *name = wanted; *name; name++) {
		g_auto(pl_nearest) nearest = { .wanted = *name };

		if (has_column(table, *name))
			continue;
		for (guint i = 0; i < table->columns->len; i++)
			pl_nearest_offer(&nearest, column_at(table, i)->name);
		return pl_fail(error, PL_ERROR_USAGE, "%s has no column '%s'%s", event->name, *name,
			       pl_nearest_hint(&nearest));
	}
	for (guint i = table->columns->len; i--;)
		if (!g_strv_contains(wanted, column_at(table, i)->name))
			g_array_remove_index(table->columns, i);
	return true;
}

static void clear_column(void *data)
{
	struct column *column = data;

	g_clear_pointer(&column->codes, g_hash_table_unref);
	g_aligned_free(column->data);
	pl_buffer_clear(&column->values);
	g_free(column->name);
}

static bool add_columns(struct pl_columns *table, const struct pl_event *event, const char *const *wanted,
			GError **error)
{
	if (event->fields && event->attr.sample_type & PERF_SAMPLE_RAW &&
	    !pl_type_walk_leaves(event->fields, true, add_field, table->columns))
		return pl_fail(error, PL_ERROR_DATA, "%s has more than %d columns; iterate over its events instead",
			       event->name, PL_MAX_COLUMNS);
	mark_optional_columns(table, event);
	add_common_columns(table, event);
	if (!wanted)
		return true;
	return keep_wanted(table, event, wanted, error);
}

struct pl_columns *pl_columns_new(struct pl_stream *stream, const struct pl_event *event, const char *const *wanted,
				  GError **error)
{
	struct pl_columns *table = g_new0(struct pl_columns, 1);

	table->printer = (struct pl_printer){ .out = &table->json, .stream = stream };
	table->columns = g_array_new(false, false, sizeof(struct column));
	g_array_set_clear_func(table->columns, clear_column);
	if (!add_columns(table, event, wanted, error)) {
		pl_columns_free(table);
		return NULL;
	}
	for (guint i = 0; i < table->columns->len; i++) {
		struct column *column = column_at(table, i);

		if (column->origin >= FROM_COMM) {
			column->codes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
			column->size = sizeof(u32);
		}
		table->row_size += column->size;
	}
	return table;
}

void pl_columns_free(struct pl_columns *table)
{
	if (!table)
		return;
	g_array_unref(table->columns);
	pl_buffer_clear(&table->json);
	g_free(table);
}
