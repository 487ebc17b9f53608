#include "live/bpf/script_help.h"

#include <bpf/libbpf.h>

#include "base/escape.h"
#include "live/bpf/hint_terms.h"
#include "live/bpf/map_types.h"
#include "object/params.h"
#include "probe/libbpf/sections.h"

#define NAME_COLUMNS 28
#define LINE_COLUMNS 100

static const char terms[] =
	"\nTerms stand between slashes after the file, as in \"FILE.c/prog:NAME.off,as:MAP.FIELD=hex/\":\n"
	"  prog:NAME.on, prog:NAME.off   choose programs; NAME may be a glob\n"
	"  prog:NAME.at='PLACE'          attach it there; repeat the term for more places\n"
	"  prog:NAME.any-task            run it in every task, and not only in the targets\n"
	"  map:MAP.max_entries=N         size a map; also .key_size and .value_size\n"
	"  map:MAP.value[KEY]=VALUE      fill an array or a hash; quote what is no plain number\n"
	"  map:MAP.type=STRUCT           read its events as that struct, or with 'void' as bytes\n"
	"  as:PATH=HINT                  show EVENTS.FIELD, MAP.key[.FIELD], MAP.value[.FIELD] or\n"
	"                                VARIABLE[.FIELD] by a hint\n\n";

static void put_text(struct pl_buffer *out, const char *text)
{
	pl_put_escaped(out, text, strlen(text));
}

static void start_row(struct pl_buffer *out, const char *name)
{
	pl_put_text(out, "  ");
	put_text(out, name);
	pl_put_repeated(out, ' ', 2 + NAME_COLUMNS - MIN(strlen(name), NAME_COLUMNS));
}

static void put_programs(struct pl_buffer *out, const struct pl_script *script)
{
	pl_put_text(out, "Programs:\n");
	for (guint i = 0; i < script->probes->len; i++) {
		const struct pl_probe *probe = script->probes->pdata[i];
		const struct pl_section_kind *kind = pl_section_kind_of(probe);

		if (!pl_probe_is_for_libbpf(probe))
			continue;
		start_row(out, probe->function);
		put_text(out, probe->section);
		if (kind && !pl_probe_has_place(probe))
			pl_put_format(out, ", with no place: give it .at='%s'", kind->place_form);
		pl_put_char(out, '\n');
	}
}

/* "u32", or "{u32 pid, char[16] comm}" */
static void put_type(struct pl_buffer *out, const struct pl_type *type)
{
	struct pl_members members;
	const char *separator = "";

	if (type->kind == PL_TYPE_CHARS) {
		pl_put_format(out, "char[%u]", type->size);
	} else if (type->kind == PL_TYPE_ARRAY) {
		put_type(out, type->element);
		pl_put_format(out, "[%u]", type->count);
	} else if (pl_type_is_compound(type)) {
		pl_put_char(out, '{');
		for (pl_members_start(&members, type); pl_members_next(&members); separator = ", ") {
			pl_put_text(out, separator);
			put_type(out, members.member.type);
			pl_put_char(out, ' ');
			put_text(out, members.member.name);
		}
		pl_put_char(out, '}');
	} else {
		put_text(out, type->name);
	}
}

static void put_part(struct pl_buffer *out, const char *label, const struct pl_type *type)
{
	if (!type || !type->size)
		return;
	pl_put_format(out, "      %s: ", label);
	put_type(out, type);
	pl_put_char(out, '\n');
}

static void put_map(struct pl_buffer *out, const struct pl_script *script, struct pl_types *types,
		    const struct pl_map *map, const struct pl_map_use *use)
{
	start_row(out, map->name);
	pl_put_text(out, libbpf_bpf_map_type_str(map->type) ?: "unknown");
	if (map->type == BPF_MAP_TYPE_RINGBUF || map->type == BPF_MAP_TYPE_PERF_EVENT_ARRAY) {
		pl_put_text(out, use->sent ? "\n" : ", with no one struct: give it .type=STRUCT\n");
		put_part(out, "events", use->sent);
		return;
	}
	pl_put_format(out, ", max_entries %u%s\n", map->entries, map->has_default_entries ? " by default" : "");
	if (pl_map_is_hash(map) || pl_map_is_array(map)) {
		put_part(out, "key", pl_map_declared_type(script, types, map, PL_PART_KEY, NULL));
		put_part(out, "value", pl_map_declared_type(script, types, map, PL_PART_VALUE, NULL));
	}
}

static void put_maps(struct pl_buffer *out, struct pl_script *script)
{
	struct pl_types *types = pl_types_new();

	pl_script_list_maps(script);

	g_autoptr(GHashTable) uses = pl_map_uses_find(script, types);

	pl_put_text(out, g_hash_table_size(uses) ? "\nMaps:\n" : "");
	for (guint i = 0; i < script->maps->len; i++) {
		const struct pl_map *map = script->maps->pdata[i];

		if (g_hash_table_contains(uses, map->name))
			put_map(out, script, types, map, g_hash_table_lookup(uses, map->name));
	}
	pl_types_free(types);
}

static void put_hints(struct pl_buffer *out)
{
	g_autofree char *list = pl_hint_terms_list(), *sentence = g_strconcat("The hints are ", list, ".", NULL);

	if (strlen(sentence) > LINE_COLUMNS)
		*g_strrstr_len(sentence, LINE_COLUMNS, " ") = '\n';
	pl_put_format(out, "%s\n", sentence);
}

char *pl_script_help(struct pl_script *script)
{
	g_autofree char *parameters = pl_params_describe(script);
	g_auto(pl_buffer) out = { 0 };

	if (!pl_script_is_for_libbpf(script))
		return g_steal_pointer(&parameters);
	put_programs(&out, script);
	put_maps(&out, script);
	pl_put_text(&out, "\nGlobal variables:\n");
	pl_put_text(&out, parameters);
	pl_put_text(&out, terms);
	put_hints(&out);
	return g_strndup(out.data, out.length);
}
