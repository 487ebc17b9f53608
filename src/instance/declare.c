/* Makes what a script declares: its channels, tables, timers and maps, and the channels of its sites. */
#include "instance/instance.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "instance/fields.h"
#include "instance/timers.h"
#include "kernel/memory.h"
#include "kernel/rights.h"
#include "object/map_memory.h"
#include "object/inferred.h"
#include "instance/call_names.h"
#include "probe/capture.h"

#define MAX_STACK_KEYS 131072
#define ROOM_FOR_STACK_KEYS (16 * 1024 * 1024)

static const struct pl_type *type_of(const struct pl_instance *instance, const struct pl_declaration *declaration,
				     GError **error)
{
	const struct pl_type *type = NULL;

	if (declaration->type_id)
		type = pl_type_from_btf(instance->codegen->catalog->types, instance->script->btf, declaration->type_id,
					error);
	else
		pl_fail(error, PL_ERROR_SCRIPT, "its type is missing; build the script with -g, and do not strip .BTF");
	if (!type)
		g_prefix_error(error, "%s: '%s': ", instance->script->path, declaration->text);
	if (type && declaration->member_names)
		return pl_inferred_name_members(instance->codegen->catalog->types, type, declaration);
	return type;
}

static struct pl_channel *add_text_channel(struct pl_instance *instance, const char *name, enum pl_role role,
					   GError **error)
{
	g_autofree char *event = pl_instance_event_name(instance, name);
	struct pl_fields fields = { .size = PL_RAW_HEADER_SIZE };
	struct pl_channel_options options = { .filter = instance->options.filter };

	if (role == PL_ROLE_PRINT)
		options = instance->options;
	pl_fields_add(&fields, role == PL_ROLE_PRINT ? "text" : "name", &pl_type_string);
	if (role == PL_ROLE_COUNTER)
		pl_fields_add(&fields, "value", &pl_type_s64);
	return pl_channel_new(instance->codegen, event, role,
			      pl_fields_finish(&fields, instance->codegen->catalog->types), &options, error);
}

static bool declare_print(struct pl_instance *instance, struct pl_declared *declared, GError **error)
{
	const struct pl_declaration *declaration = declared->declaration;
	struct pl_print_format *format =
		pl_print_format_new(declaration->text, declaration->head.values[0], declaration->head.values[1], error);

	if (!format) {
		g_prefix_error(error, "%s: ", instance->script->path);
		return false;
	}
	declared->format = instance->codegen->formats->len;
	g_ptr_array_add(instance->codegen->formats, format);
	if (!instance->print)
		instance->print = add_text_channel(instance, "print", PL_ROLE_PRINT, error);
	declared->channel = instance->print;
	return declared->channel != NULL;
}

/* The script owns the map. */
static struct pl_map *add_map(struct pl_instance *instance, struct pl_map wanted,
			      const struct bpf_map_create_opts *options, GError **error)
{
	g_autofree char *what = g_strdup_printf("%s: the map '%s'", instance->script->path, wanted.name);

	if (!pl_memory_check(pl_map_memory(wanted.type, wanted.key_size, wanted.value_size, wanted.entries), what,
			     "declare it with fewer keys", error))
		return NULL;

	struct pl_map *map = g_memdup2(&wanted, sizeof(wanted));

	map->name = g_strdup(wanted.name);
	map->fd = bpf_map_create(map->type, map->name, map->key_size, map->value_size, map->entries, options);
	g_ptr_array_add(instance->script->maps, map);
	if (map->fd >= 0)
		return map;
	pl_fail_kernel(error, errno, "%s: cannot create the map '%s' of %u entries", instance->script->path, map->name,
		       map->entries);
	return NULL;
}

static bool is_called(const struct pl_instance *instance, enum pl_call call, const struct pl_declared *declared)
{
	return pl_instance_calls(instance, PL_CALL_ID(call, declared->declaration->head.number), ~0U);
}

/* The kernel frees a thread's storage with the thread. It insists on knowing the types. */
static struct pl_map *add_thread_storage(struct pl_instance *instance, const char *name, u32 value_size, GError **error)
{
	struct btf *btf = btf__new_empty();
	int key = btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED);
	int value = btf__add_array(btf, key, key, value_size / sizeof(int));
	struct pl_map map = { (char *)name, BPF_MAP_TYPE_TASK_STORAGE, sizeof(int), .value_size = value_size };
	u32 size;
	const void *types = btf__raw_data(btf, &size);

	btf__set_fd(btf, bpf_btf_load(types, size, NULL));

	LIBBPF_OPTS(bpf_map_create_opts, options, .btf_fd = btf__fd(btf), .btf_key_type_id = key,
		    .btf_value_type_id = value, .map_flags = BPF_F_NO_PREALLOC);

	struct pl_map *added = add_map(instance, map, &options, error);

	btf__free(btf);
	return added;
}

static bool declare_timer(struct pl_instance *instance, struct pl_declared *declared, GError **error)
{
	declared->failed = pl_counter_new(&instance->codegen->counters);
	declared->scope = pl_timer_scope_of(instance, declared);
	if (declared->scope == PL_TIMER_OF_THREAD) {
		u32 size = is_called(instance, PL_CALL_TIMER_KEEP, declared) ? sizeof(struct pl_timer_with_values)
									     : sizeof(struct pl_timer);

		declared->map = add_thread_storage(instance, declared->declaration->text, size, error);
		return declared->map;
	}
	if (declared->scope == PL_TIMER_OF_GOROUTINE && is_called(instance, PL_CALL_TIMER_KEEP, declared))
		return pl_fail(error, PL_ERROR_SCRIPT, "%s: UPROBE_TIME() names a function twice; list each once",
			       instance->script->path);
	instance->codegen->times_calls = true;
	return true;
}

static struct pl_table *add_table(struct pl_instance *instance, const char *name, enum pl_map_kind kind)
{
	struct pl_table *table = g_new(struct pl_table, 1);

	*table = (struct pl_table){ .name = name,
				    .kind = kind,
				    .dropped = pl_counter_new(&instance->codegen->counters),
				    .unreadable = pl_counter_new(&instance->codegen->counters) };
	g_ptr_array_add(instance->tables, table);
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
	if (table->kind == PL_MAP_KIND_FINE_HIST)
		return PL_FINE_BUCKETS * sizeof(u64);
	if (table->step <= 0 || table->max <= table->min)
		return 0;

	u64 steps = ((u64)table->max - table->min - 1) / table->step + 1;

	return steps <= PL_MAX_LINEAR_BUCKETS ? (steps + 2) * sizeof(u64) : 0;
}

static bool is_no_symbol(void *data, const struct pl_member *leaf)
{
	return leaf->type->hint != PL_HINT_SYMBOL;
}

static bool is_no_stack(void *data, const struct pl_member *leaf)
{
	return leaf->type->hint != PL_HINT_STACK;
}

/* Whole stacks are many, and one can have several ids. So they get more room than the header's default. */
static u32 room_for_keys(const struct pl_instance *instance, const struct pl_table *table, u32 max_keys)
{
	if (max_keys != PL_DEFAULT_KEYS(PL_DECLARATION_HIST) ||
	    pl_type_walk_leaves(table->key, false, is_no_stack, NULL) || !pl_instance_has_copied_ids(instance))
		return max_keys;
	return CLAMP(ROOM_FOR_STACK_KEYS / (table->key->size + value_size_of(table)), max_keys, MAX_STACK_KEYS);
}

static bool declare_aggregate(struct pl_instance *instance, struct pl_declared *declared, enum pl_map_kind kind,
			      GError **error)
{
	const struct pl_declaration *declaration = declared->declaration;
	const long long *values = declaration->head.values;
	long long max_keys = values[0]; /* 0 for an aggregate without keys */
	struct pl_table *table = add_table(instance, declaration->text, kind);
	struct pl_map map = { (char *)table->name, BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(u32), .entries = 1 };

	declared->table = table;
	table->is_declared = true;
	table->unit = declaration->unit;
	table->min = values[1];
	table->max = values[2];
	table->step = values[3];
	map.value_size = value_size_of(table);
	if (!map.value_size)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s: '%s' needs min below max, and from 1 to %d steps between them",
			       instance->script->path, table->name, PL_MAX_LINEAR_BUCKETS);
	if (max_keys) {
		table->key = type_of(instance, declaration, error);
		if (!table->key)
			return false;
		if (!table->key->size || table->key->size > PL_MAX_KEY_SIZE || max_keys > PL_MAX_KEYS)
			return pl_fail(error, PL_ERROR_SCRIPT, "%s: '%s' may have up to %d keys, of 1 to %d bytes",
				       instance->script->path, table->name, PL_MAX_KEYS, PL_MAX_KEY_SIZE);
		table->has_lone_key =
			declaration->member_names && table->key->kind == PL_TYPE_STRUCT && table->key->count == 1;
		instance->has_symbol_keys |= !pl_type_walk_leaves(table->key, false, is_no_symbol, NULL);
		map.type = BPF_MAP_TYPE_HASH;
		map.key_size = table->key->size;
		map.entries = room_for_keys(instance, table, max_keys);
	} else if (is_called(instance, PL_CALL_AGGREGATE_GET, declared) ||
		   is_called(instance, PL_CALL_CLEAR, declared)) {
		/* A probe cannot reach other CPUs' values. */
		map.type = BPF_MAP_TYPE_HASH;
	}
	table->map = add_map(instance, map, NULL, error);
	return table->map != NULL;
}

static bool declare_event(struct pl_instance *instance, struct pl_declared *declared, GError **error)
{
	g_autofree char *name = pl_instance_event_name(instance, declared->declaration->text);
	const struct pl_type *type = type_of(instance, declared->declaration, error);
	struct pl_channel_options options = instance->options;

	if (!type)
		return false;
	/* The current task's stack says nothing about another thread. */
	if (is_called(instance, PL_CALL_SUBMIT_FOR, declared))
		options = (struct pl_channel_options){ 0 };
	declared->channel = pl_channel_of_struct(instance->codegen, name, instance->role, type, &options, error);
	return declared->channel != NULL;
}

static bool declare_hash(struct pl_instance *instance, struct pl_declared *declared, GError **error)
{
	const char *name = declared->declaration->text;

	declared->table = add_table(instance, name, PL_MAP_KIND_HASH);
	declared->table->is_declared = true;
	declared->table->map = pl_script_map(instance->script, name);
	if (!declared->table->map)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s is damaged; build it again", instance->script->path);
	if (!is_called(instance, PL_CALL_CLEAN_KEY, declared))
		return true;

	const struct pl_type *key =
		type_of(instance,
			&(struct pl_declaration){ .text = name, .type_id = declared->table->map->key_type_id }, error);

	if (key && pl_type_is_compound(key))
		declared->table->struct_key = key;
	return key;
}

static bool declare(struct pl_instance *instance, struct pl_declared *declared, GError **error)
{
	switch (declared->declaration->head.kind) {
	case PL_DECLARATION_EVENT:
		return declare_event(instance, declared, error);
	case PL_DECLARATION_PRINT:
		return declare_print(instance, declared, error);
	case PL_DECLARATION_HASH:
		return declare_hash(instance, declared, error);
	case PL_DECLARATION_HIST:
		return declare_aggregate(instance, declared, PL_MAP_KIND_HIST, error);
	case PL_DECLARATION_LINEAR_HIST:
		return declare_aggregate(instance, declared, PL_MAP_KIND_LINEAR_HIST, error);
	case PL_DECLARATION_FINE_HIST:
		return declare_aggregate(instance, declared, PL_MAP_KIND_FINE_HIST, error);
	case PL_DECLARATION_COUNTS:
		return declare_aggregate(instance, declared, PL_MAP_KIND_COUNTS, error);
	case PL_DECLARATION_STATS:
		return declare_aggregate(instance, declared, PL_MAP_KIND_STATS, error);
	default:
		return declare_timer(instance, declared, error);
	}
}

static bool declare_marks(struct pl_instance *instance, GError **error)
{
	static const struct {
		const char *name;
		enum pl_role role;
	} marks[] = {
		[PL_MARK_SPAN_BEGIN] = { "span_begin", PL_ROLE_SPAN_BEGIN },
		[PL_MARK_SPAN_END] = { "span_end", PL_ROLE_SPAN_END },
		[PL_MARK_COUNTER] = { "counter", PL_ROLE_COUNTER },
	};

	for (u32 mark = 0; mark < G_N_ELEMENTS(marks); mark++) {
		if (!pl_instance_calls(instance, PL_CALL_ID(PL_CALL_MARK, mark), ~0U))
			continue;
		instance->marks[mark] = add_text_channel(instance, marks[mark].name, marks[mark].role, error);
		if (!instance->marks[mark])
			return false;
	}
	return true;
}

/* All scripts share one map, because their holds nest in each other. */
static bool declare_holds(struct pl_instance *instance, GError **error)
{
	const u32 begin = PL_CALL_ID(PL_CALL_BEGIN_HOLD, 0), end = PL_CALL_ID(PL_CALL_END_HOLD, 0);
	bool begins = pl_instance_calls(instance, begin, ~0U), ends = pl_instance_calls(instance, end, ~0U);

	instance->has_holds = begins || ends;
	instance->holds_calls = begins && ends && pl_probes_enclose_calls(instance->probes, begin, end);
	if (!instance->has_holds || instance->codegen->holds)
		return true;
	instance->codegen->holds = add_thread_storage(instance, "pl_holds", sizeof(struct pl_hold), error);
	return instance->codegen->holds;
}

static void declare_stacks(struct pl_instance *instance)
{
	struct pl_codegen *codegen = instance->codegen;
	struct pl_fields fields = { .size = PL_RAW_HEADER_SIZE };

	instance->takes_stacks = pl_instance_calls(instance, PL_CALL_ID(PL_CALL_STACK, 0), PL_CALL_KIND_MASK);
	if (!(instance->takes_stacks || instance->has_symbol_keys || instance->has_stack_maps))
		return;
	if (!codegen->stacks) {
		const struct pl_channel_options options = { .max_frames = PL_MAX_FRAMES,
							    .method = PL_STACK_BY_FRAME_POINTERS };

		pl_fields_add(&fields, "id", &pl_type_u64);
		codegen->stacks = pl_channel_new(codegen, PL_STACK_EVENT, PL_ROLE_MAP,
						 pl_fields_finish(&fields, codegen->catalog->types), &options, NULL);
	}
	if (pl_instance_has_copied_ids(instance)) {
		codegen->copies_stacks = codegen->has_copied_ids = true;
		codegen->stacks->event->stack_copier = PL_COPIED_BY_BPF;
	}
}

static const struct pl_table *table_of(const struct pl_instance *instance, const struct pl_map *map)
{
	for (guint i = 0; i < instance->tables->len; i++)
		if (((struct pl_table *)instance->tables->pdata[i])->map == map)
			return instance->tables->pdata[i];
	return NULL;
}

bool pl_instance_owns_map(const struct pl_instance *instance, const struct pl_map *map)
{
	const struct pl_table *table = table_of(instance, map);

	return table && table->kind != PL_MAP_KIND_HASH;
}

static void declare_plain_map(struct pl_instance *instance, struct pl_map *map)
{
	if (map->type == BPF_MAP_TYPE_PERF_EVENT_ARRAY || map->type == BPF_MAP_TYPE_RINGBUF) {
		struct pl_output *output = g_new(struct pl_output, 1);
		u32 slots = map->type == BPF_MAP_TYPE_RINGBUF ? 1 : map->entries;

		*output = (struct pl_output){ map, g_new0(struct pl_channel *, slots), slots,
					      pl_counter_new(&instance->codegen->counters),
					      pl_counter_new(&instance->codegen->counters) };
		g_ptr_array_add(instance->outputs, output);
	} else if (map->type == BPF_MAP_TYPE_STACK_TRACE) {
		instance->has_stack_maps = true;
		g_ptr_array_add(instance->codegen->stack_maps, map);
		add_table(instance, map->name, PL_MAP_KIND_HASH)->map = map;
	} else if ((pl_map_is_hash(map) || pl_map_is_array(map)) && !table_of(instance, map)) {
		add_table(instance, map->name, PL_MAP_KIND_HASH)->map = map;
	}
}

static bool declare_call_names(struct pl_instance *instance, GError **error)
{
	if (!pl_instance_calls(instance, PL_CALL_ID(PL_CALL_PROBE_NAME, 0), ~0U))
		return true;

	const struct pl_map wanted = { "pl_call_names", BPF_MAP_TYPE_ARRAY, sizeof(u32),
				       .value_size = sizeof(struct pl_call_names), .entries = 1 };
	g_autofree struct pl_call_names *names = pl_call_names_new();

	instance->call_names = add_map(instance, wanted, NULL, error);
	if (instance->call_names && bpf_map_update_elem(instance->call_names->fd, &(u32){ 0 }, names, BPF_ANY))
		return pl_fail_kernel(error, errno, "cannot store the system calls' names");
	return instance->call_names;
}

static bool store_function_names(struct pl_instance *instance, const struct pl_site *site, GError **error)
{
	const struct pl_map wanted = { "pl_functions", BPF_MAP_TYPE_HASH, sizeof(u32), .value_size = PL_PROBE_NAME_SIZE,
				       .entries = g_hash_table_size(site->function_names) };
	struct pl_map *map = add_map(instance, wanted, NULL, error);
	GHashTableIter each;
	void *key, *name;

	if (!map)
		return false;
	g_hash_table_insert(instance->function_names, (void *)site, map);
	for (g_hash_table_iter_init(&each, site->function_names); g_hash_table_iter_next(&each, &key, &name);) {
		char value[PL_PROBE_NAME_SIZE] = "";

		g_strlcpy(value, name, sizeof(value));
		if (bpf_map_update_elem(map->fd, &(u32){ GPOINTER_TO_UINT(key) }, value, BPF_ANY))
			return pl_fail_kernel(error, errno, "cannot store the names of %s", site->name);
	}
	return true;
}

static bool declare_function_names(struct pl_instance *instance, GError **error)
{
	for (guint i = 0; i < instance->probes->len; i++) {
		const GPtrArray *sites = ((struct pl_probe *)instance->probes->pdata[i])->sites;

		for (guint j = 0; j < sites->len; j++) {
			const struct pl_site *site = sites->pdata[j];

			if (site->function_names && !store_function_names(instance, site, error))
				return false;
		}
	}
	return true;
}

static bool declare_script(struct pl_instance *instance, GError **error)
{
	for (guint index = 0; index < instance->script->declarations->len; index++) {
		const struct pl_declaration *declaration = pl_script_declaration(instance->script, index);

		if (declaration->head.kind == PL_DECLARATION_PARAM)
			continue;

		struct pl_declared *declared = g_new0(struct pl_declared, 1);

		declared->declaration = declaration;
		g_hash_table_insert(instance->declared, GUINT_TO_POINTER(declaration->head.number), declared);
		if (!declare(instance, declared, error))
			return false;
	}
	for (guint i = 0; i < instance->script->maps->len; i++)
		declare_plain_map(instance, instance->script->maps->pdata[i]);
	declare_stacks(instance);
	instance->unreadable_values = pl_counter_new(&instance->codegen->counters);
	return declare_call_names(instance, error) && declare_function_names(instance, error) &&
	       declare_marks(instance, error) && declare_holds(instance, error);
}

static bool declare_hits(struct pl_instance *instance, const struct pl_site *site, GError **error)
{
	struct pl_channel *channel;

	if (!site->hit.name || g_hash_table_contains(instance->hits, site->hit.name))
		return true;
	if (site->hit.format)
		channel = pl_channel_of_tracepoint(instance->codegen, site->hit.name, site->hit.format,
						   &instance->options, error);
	else
		channel = pl_channel_of_struct(instance->codegen, site->hit.name, PL_ROLE_PLAIN, site->hit.fields,
					       &instance->options, error);
	if (!channel)
		return false;
	g_hash_table_insert(instance->hits, channel->event->name, channel);
	return true;
}

static bool declare_captured(struct pl_instance *instance, const struct pl_capture_request *request, GError **error)
{
	struct pl_channel_options options = instance->options;

	/* A call shows the stack of its entry. */
	if (request->role == PL_ROLE_RETURN || request->only_counts)
		options.max_frames = 0;
	for (guint i = 0; i < request->events->len; i++) {
		struct pl_captured_event *event = request->events->pdata[i];

		if (instance->codegen->catalog->events->len == PL_MAX_EVENTS)
			return pl_fail(error, PL_ERROR_USAGE, "a run has at most %d events; narrow the globs",
				       PL_MAX_EVENTS);

		struct pl_channel *channel = pl_channel_new(instance->codegen, event->name, request->role,
							    event->shape->fields, &options, error);

		if (!channel)
			return false;
		g_hash_table_insert(instance->captured, event, channel);
	}
	return true;
}

bool pl_instance_declare(struct pl_instance *instance, GError **error)
{
	instance->is_declared = true;
	if (instance->script && !declare_script(instance, error))
		return false;
	for (guint i = 0; i < instance->captures->len; i++)
		if (!declare_captured(instance, instance->captures->pdata[i], error))
			return false;
	for (guint i = 0; i < instance->probes->len; i++) {
		const struct pl_probe *probe = instance->probes->pdata[i];

		for (guint j = 0; j < probe->sites->len; j++)
			if (!declare_hits(instance, probe->sites->pdata[j], error))
				return false;
	}
	return true;
}
