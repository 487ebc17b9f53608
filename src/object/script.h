/*
 * A compiled script. Opening it reads its probes and declarations, and needs no rights. Loading it creates its maps,
 * and gives each probe a body: code that is relocated, but that the kernel has not seen yet.
 */
#pragma once

#include "include/probelet/abi.h"
#include "model/type.h"
#include "object/probe.h"

struct bpf_object;
struct pl_object;

/* What one of the header's macros declared. */
struct pl_declaration {
	struct pl_declaration_head head;
	const char *text; /* the name, or print()'s format */
	const char *help; /* what follows the name: a PARAM's help, or the arguments of an addition */
	u32 type_id;	  /* an event's struct or a key; 0 for none */
	/* For the struct of show() or of a _by() call: a name for each member, and a bit for each that is computed. */
	const char *member_names; /* with commas between them; NULL in any other declaration */
	u32 computed_members;
	const char *place; /* of such a call: what its probe is on, or its function's name */
	enum pl_hint unit; /* of an aggregate's values */
};

struct pl_map {
	char *name;
	enum bpf_map_type type;
	u32 key_size, value_size, entries;
	u32 key_type_id, value_type_id; /* 0 when they are not known */
	bool is_global_data;
	bool is_legacy;			  /* from perf's "maps" section */
	bool has_default_entries;	  /* neither the script nor a term gave their number */
	const struct pl_probe **programs; /* of a program array, by slot: see object/program_arrays.h. Or NULL */
	int fd;
};

static inline bool pl_map_is_per_cpu(const struct pl_map *map)
{
	return map->type == BPF_MAP_TYPE_PERCPU_HASH || map->type == BPF_MAP_TYPE_LRU_PERCPU_HASH ||
	       map->type == BPF_MAP_TYPE_PERCPU_ARRAY;
}

static inline bool pl_map_is_array(const struct pl_map *map)
{
	return map->type == BPF_MAP_TYPE_ARRAY || map->type == BPF_MAP_TYPE_PERCPU_ARRAY;
}

static inline bool pl_map_is_hash(const struct pl_map *map)
{
	return map->type == BPF_MAP_TYPE_HASH || map->type == BPF_MAP_TYPE_LRU_HASH ||
	       (pl_map_is_per_cpu(map) && !pl_map_is_array(map));
}

/* An instruction that reaches into a struct of the traced program: see object/program_members.h. */
struct pl_program_access {
	void *insn; /* in the object, where it need not be aligned */
	u32 type_id;
	const char *path;
	bool is_offset; /* and not a member's size, or whether it exists */
	bool is_settled;
	s64 shift; /* once it is settled: by how many bytes it has been moved */
};

struct pl_script {
	char *path;
	struct pl_object *object;
	struct btf *btf; /* may be NULL */
	const char *licence;
	GPtrArray *probes;	  /* struct pl_probe */
	GArray *declarations;	  /* struct pl_declaration */
	GHashTable *used_fields;  /* "STRUCT.FIELD", for each field of a tracepoint that it reads */
	GArray *program_accesses; /* struct pl_program_access */
	GStringChunk *texts;
	GByteArray *bss;      /* the first values of the variables that have no bytes in the object; may be NULL */
	GPtrArray *map_terms; /* struct pl_map_term, borrowed, for the maps' sizes; may be NULL */
	bool hides_lines;     /* its code joins other scripts, whose own lines a rejection must name */
	struct pl_early_map *early_map; /* borrowed while it is loaded; may be NULL */

	/* Once loaded */
	GPtrArray *maps; /* struct pl_map */
	struct bpf_object *loaded;
	GPtrArray *functions; /* every struct pl_asm */
	GPtrArray *lines;     /* arrays of struct pl_line */
};

struct pl_script *pl_script_open(const char *path, GBytes *elf, GError **error);
void pl_script_free(struct pl_script *script);

typedef struct pl_script pl_script;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_script, pl_script_free)

/* Before loading. @value is as a user writes it. */
bool pl_script_set_param(struct pl_script *script, const char *name, const char *value, GError **error);

/* Whether any of its probes has one of libbpf's sections. */
bool pl_script_is_for_libbpf(const struct pl_script *script);

bool pl_script_load(struct pl_script *script, GError **error);
/* In place of loading, and without rights: lists the maps as they would be created. They have no descriptors. */
void pl_script_list_maps(struct pl_script *script);
/* Once loaded: what stands for the program @function in a program array until the tail calls are linked, or -1. */
int pl_script_placeholder(const struct pl_script *script, const char *function);

/* These give NULL, or -1, when there is none. */
struct pl_map *pl_script_map(const struct pl_script *script, const char *name);
int pl_script_map_fd(const struct pl_script *script, const char *name);
struct pl_probe *pl_script_probe(const struct pl_script *script, const char *function);

static inline const struct pl_declaration *pl_script_declaration(const struct pl_script *script, guint index)
{
	return &g_array_index(script->declarations, struct pl_declaration, index);
}
