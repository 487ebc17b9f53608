#include "codegen/unit.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "codegen/fields.h"
#include "kernel/rights.h"

#define CALL_MASK 0xffff0000

static void free_output(void *data)
{
	struct pl_output *output = data;

	g_free(output->slots);
	g_free(output);
}

struct pl_unit *pl_unit_new(struct pl_codegen *codegen, struct pl_script *script,
			    const struct pl_channel_options *options)
{
	struct pl_unit *unit = g_new(struct pl_unit, 1);

	*unit = (struct pl_unit){
		.codegen = codegen,
		.script = script,
		.options = *options,
		.declared = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.tables = g_ptr_array_new_with_free_func(g_free),
		.outputs = g_ptr_array_new_with_free_func(free_output),
		.hits = g_hash_table_new(g_str_hash, g_str_equal),
	};
	return unit;
}

void pl_unit_free(struct pl_unit *unit)
{
	g_hash_table_unref(unit->declared);
	g_ptr_array_unref(unit->tables);
	g_ptr_array_unref(unit->outputs);
	g_hash_table_unref(unit->hits);
	g_free(unit);
}

char *pl_unit_event_name(const struct pl_unit *unit, const char *name)
{
	return g_strconcat(unit->script->stem, ":", name, NULL);
}

bool pl_unit_calls(const struct pl_unit *unit, u32 id, u32 mask)
{
	for (guint i = 0; i < unit->script->functions->len; i++)
		if (pl_asm_calls(unit->script->functions->pdata[i], id, mask))
			return true;
	return false;
}

bool pl_unit_has_stacks(const struct pl_unit *unit)
{
	for (guint i = 0; i < unit->outputs->len; i++) {
		const struct pl_output *output = unit->outputs->pdata[i];

		for (u32 slot = 0; slot < output->slot_count; slot++)
			if (output->slots[slot] && output->slots[slot]->max_frames)
				return true;
	}
	return unit->takes_stacks || unit->options.max_frames;
}

static const struct pl_type *type_of(const struct pl_unit *unit, const struct pl_declaration *declaration,
				     GError **error)
{
	const struct pl_type *type = NULL;

	if (declaration->type_id)
		type = pl_type_from_btf(unit->codegen->catalog->types, unit->script->btf, declaration->type_id, error);
	else
		pl_fail(error, PL_ERROR_SCRIPT, "its type is missing; build the script with -g, and do not strip .BTF");
	if (!type)
		g_prefix_error(error, "%s: '%s': ", unit->script->path, declaration->text);
	return type;
}

static struct pl_channel *add_text_channel(struct pl_unit *unit, const char *name, enum pl_role role, GError **error)
{
	g_autofree char *event = pl_unit_event_name(unit, name);
	struct pl_fields fields = { .size = PL_RAW_HEADER_SIZE };
	struct pl_channel_options options = { .filter = unit->options.filter };

	pl_fields_add(&fields, role == PL_ROLE_PRINT ? "text" : "name", &pl_type_string);
	if (role == PL_ROLE_COUNTER)
		pl_fields_add(&fields, "value", &pl_type_s64);
	return pl_channel_new(unit->codegen, event, role, pl_fields_finish(&fields, unit->codegen->catalog->types),
			      &options, error);
}

static bool declare_print(struct pl_unit *unit, struct pl_declared *declared, GError **error)
{
	const struct pl_declaration *declaration = declared->declaration;
	struct pl_print_format *format =
		pl_print_format_new(declaration->text, declaration->head.values[0], declaration->head.values[1], error);

	if (!format) {
		g_prefix_error(error, "%s: ", unit->script->path);
		return false;
	}
	declared->format = unit->codegen->formats->len;
	g_ptr_array_add(unit->codegen->formats, format);
	return (declared->channel = unit->print = unit->print ?: add_text_channel(unit, "print", PL_ROLE_PRINT, error));
}

/* The script owns the map. */
static struct pl_map *add_map(struct pl_unit *unit, struct pl_map wanted, const struct bpf_map_create_opts *options,
			      GError **error)
{
	struct pl_map *map = g_memdup2(&wanted, sizeof(wanted));

	map->name = g_strdup(wanted.name);
	map->fd = bpf_map_create(map->type, map->name, map->key_size, map->value_size, map->entries, options);
	g_ptr_array_add(unit->script->maps, map);
	if (map->fd >= 0)
		return map;
	pl_fail_kernel(error, errno, "%s: cannot create the map '%s' of %u entries", unit->script->path, map->name,
		       map->entries);
	return NULL;
}

/* The kernel frees a thread's storage with the thread. It insists on knowing the types. */
static bool declare_timer(struct pl_unit *unit, struct pl_declared *declared, GError **error)
{
	struct btf *btf = btf__new_empty();
	int key = btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED);
	int value = btf__add_array(btf, key, key, sizeof(struct pl_timer) / sizeof(int));
	struct pl_map map = { (char *)declared->declaration->text, BPF_MAP_TYPE_TASK_STORAGE, sizeof(int),
			      .value_size = sizeof(struct pl_timer) };
	u32 size;
	const void *types = btf__raw_data(btf, &size);

	btf__set_fd(btf, bpf_btf_load(types, size, NULL));

	LIBBPF_OPTS(bpf_map_create_opts, options, .btf_fd = btf__fd(btf), .btf_key_type_id = key,
		    .btf_value_type_id = value, .map_flags = BPF_F_NO_PREALLOC);

	declared->failed = pl_tally_new(&unit->codegen->tallies);
	declared->map = add_map(unit, map, &options, error);
	btf__free(btf);
	return declared->map;
}

static struct pl_table *add_table(struct pl_unit *unit, const char *name, enum pl_map_kind kind)
{
	struct pl_table *table = g_new(struct pl_table, 1);

	*table = (struct pl_table){ .name = name, .kind = kind, .dropped = pl_tally_new(&unit->codegen->tallies) };
	g_ptr_array_add(unit->tables, table);
	return table;
}

/* 0 for a linear histogram whose range is impossible. */
static u32 value_size_of(const struct pl_table *table)
{
	if (table->kind == PL_MAP_KIND_COUNTS)
		return sizeof(s64);
	if (table->kind == PL_MAP_KIND_STATS)
		return sizeof(struct pl_stats);
	if (table->kind == PL_MAP_KIND_HIST)
		return PL_HIST_BUCKETS * sizeof(u64);
	if (table->step <= 0 || table->max <= table->min)
		return 0;

	u64 steps = ((u64)table->max - table->min - 1) / table->step + 1;

	return steps <= PL_MAX_LINEAR_BUCKETS ? (steps + 2) * sizeof(u64) : 0;
}

static bool declare_aggregate(struct pl_unit *unit, struct pl_declared *declared, enum pl_map_kind kind, GError **error)
{
	const struct pl_declaration *declaration = declared->declaration;
	const long long *values = declaration->head.values;
	struct pl_table *table = declared->table = add_table(unit, declaration->text, kind);
	struct pl_map map = { (char *)table->name, BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(u32), .entries = 1 };

	table->is_declared = true;
	table->min = values[1];
	table->max = values[2];
	table->step = values[3];
	if (!(map.value_size = value_size_of(table)))
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s: '%s' needs min below max, and from 1 to %d steps between them", unit->script->path,
			       table->name, PL_MAX_LINEAR_BUCKETS);
	if (values[0] && !(table->key = type_of(unit, declaration, error)))
		return false;
	if (table->key && (!table->key->size || table->key->size > PL_MAX_KEY_SIZE || values[0] > PL_MAX_KEYS))
		return pl_fail(error, PL_ERROR_SCRIPT, "%s: '%s' may have up to %d keys, of 1 to %d bytes",
			       unit->script->path, table->name, PL_MAX_KEYS, PL_MAX_KEY_SIZE);
	if (table->key)
		map = (struct pl_map){ map.name, BPF_MAP_TYPE_HASH, table->key->size, map.value_size,
				       .entries = values[0] };
	return (table->map = add_map(unit, map, NULL, error));
}

static bool declare(struct pl_unit *unit, struct pl_declared *declared, enum pl_role role, GError **error)
{
	const struct pl_declaration *declaration = declared->declaration;
	g_autofree char *name = pl_unit_event_name(unit, declaration->text);
	const struct pl_type *type;

	switch (declaration->head.kind) {
	case PL_NOTE_EVENT:
		return (type = type_of(unit, declaration, error)) &&
		       (declared->channel =
				pl_channel_of_struct(unit->codegen, name, role, type, &unit->options, error));
	case PL_NOTE_PRINT:
		return declare_print(unit, declared, error);
	case PL_NOTE_HASH:
		declared->table = add_table(unit, declaration->text, PL_MAP_KIND_HASH);
		declared->table->is_declared = true;
		return (declared->table->map = pl_script_map(unit->script, declaration->text)) ||
		       pl_fail(error, PL_ERROR_SCRIPT, "%s is damaged; build it again", unit->script->path);
	case PL_NOTE_HIST:
		return declare_aggregate(unit, declared, PL_MAP_KIND_HIST, error);
	case PL_NOTE_LINEAR_HIST:
		return declare_aggregate(unit, declared, PL_MAP_KIND_LINEAR_HIST, error);
	case PL_NOTE_COUNTS:
		return declare_aggregate(unit, declared, PL_MAP_KIND_COUNTS, error);
	case PL_NOTE_STATS:
		return declare_aggregate(unit, declared, PL_MAP_KIND_STATS, error);
	default:
		return declare_timer(unit, declared, error);
	}
}

static bool declare_marks(struct pl_unit *unit, GError **error)
{
	static const struct {
		const char *name;
		enum pl_role role;
	} marks[] = {
		[PL_MARK_SPAN_BEGIN] = { "span_begin", PL_ROLE_SPAN_BEGIN },
		[PL_MARK_SPAN_END] = { "span_end", PL_ROLE_SPAN_END },
		[PL_MARK_COUNTER] = { "counter", PL_ROLE_COUNTER },
	};

	for (u32 mark = 0; mark < G_N_ELEMENTS(marks); mark++)
		if (pl_unit_calls(unit, PL_CALL_ID(PL_CALL_MARK, mark), ~0U) &&
		    !(unit->marks[mark] = add_text_channel(unit, marks[mark].name, marks[mark].role, error)))
			return false;
	return true;
}

static void declare_stacks(struct pl_unit *unit)
{
	struct pl_codegen *codegen = unit->codegen;
	struct pl_fields fields = { .size = PL_RAW_HEADER_SIZE };

	unit->takes_stacks = pl_unit_calls(unit, PL_CALL_ID(PL_CALL_STACK, 0), CALL_MASK);
	if (!unit->takes_stacks || codegen->stacks)
		return;
	pl_fields_add(&fields, "id", &pl_type_u64);
	codegen->stacks =
		pl_channel_new(codegen, PL_STACK_EVENT, PL_ROLE_MAP, pl_fields_finish(&fields, codegen->catalog->types),
			       &(struct pl_channel_options){ .max_frames = PL_MAX_FRAMES }, NULL);
}

static const struct pl_table *table_of(const struct pl_unit *unit, const struct pl_map *map)
{
	for (guint i = 0; i < unit->tables->len; i++)
		if (((struct pl_table *)unit->tables->pdata[i])->map == map)
			return unit->tables->pdata[i];
	return NULL;
}

bool pl_unit_owns_map(const struct pl_unit *unit, const struct pl_map *map)
{
	const struct pl_table *table = table_of(unit, map);

	return table && table->kind != PL_MAP_KIND_HASH;
}

static void declare_plain_map(struct pl_unit *unit, struct pl_map *map)
{
	if (map->type == BPF_MAP_TYPE_PERF_EVENT_ARRAY || map->type == BPF_MAP_TYPE_RINGBUF) {
		struct pl_output *output = g_new(struct pl_output, 1);
		u32 slots = map->type == BPF_MAP_TYPE_RINGBUF ? 1 : map->entries;

		*output = (struct pl_output){ map, g_new0(struct pl_channel *, slots), slots,
					      pl_tally_new(&unit->codegen->tallies),
					      pl_tally_new(&unit->codegen->tallies) };
		g_ptr_array_add(unit->outputs, output);
	} else if ((pl_map_is_hash(map) || pl_map_is_array(map)) && !table_of(unit, map)) {
		add_table(unit, map->name, PL_MAP_KIND_HASH)->map = map;
	}
}

bool pl_unit_declare(struct pl_unit *unit, enum pl_role role, GError **error)
{
	pl_script_for_each_declaration(declaration, unit->script)
	{
		if (declaration->head.kind == PL_NOTE_PARAM)
			continue;

		struct pl_declared *declared = g_new0(struct pl_declared, 1);

		declared->declaration = declaration;
		g_hash_table_insert(unit->declared, GUINT_TO_POINTER(declaration->head.number), declared);
		if (!declare(unit, declared, role, error))
			return false;
	}
	for (guint i = 0; i < unit->script->maps->len; i++)
		declare_plain_map(unit, unit->script->maps->pdata[i]);
	declare_stacks(unit);
	return declare_marks(unit, error);
}

bool pl_unit_declare_hits(struct pl_unit *unit, const struct pl_site *site, GError **error)
{
	struct pl_channel *channel;

	if (!site->hit_name || g_hash_table_contains(unit->hits, site->hit_name))
		return true;
	if (site->hit_format)
		channel = pl_channel_of_tracepoint(unit->codegen, site->hit_name, site->hit_format, &unit->options,
						   error);
	else
		channel = pl_channel_of_struct(unit->codegen, site->hit_name, PL_ROLE_PLAIN, site->hit_fields,
					       &unit->options, error);
	if (channel)
		g_hash_table_insert(unit->hits, channel->event->name, channel);
	return channel;
}
