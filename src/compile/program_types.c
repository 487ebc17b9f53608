#include "compile/program_types.h"

#include "include/probelet/abi.h"
#include "values/dwarf_definitions.h"
#include "values/variable.h"

#define MAX_INDIRECTIONS 8

struct known_struct {
	char *tag;
	char *route;
	struct pl_source_type *type;
	bool is_written;
};

struct pl_type_writer {
	GString *prelude;
	struct pl_dependencies *dependencies;
	GHashTable *structs; /* struct known_struct, by file, name and signature: each source file has its own copy */
	GHashTable *enums;   /* their spellings, likewise */
	GHashTable *taken;   /* tags and enumerators */
	/* Names in the script's own text, apart from what probelet's headers have. */
	GHashTable *words, *tags;
	GHashTable *copied;  /* the tags that no star follows */
	bool infers_types;   /* so it may copy a struct without naming it */
	GHashTable *indexed; /* those that a bracket follows */
	u32 fixed_structs;
	GQueue waiting;	     /* the structs behind pointers */
	GString *text_types; /* for _Generic() */
};

/* Where a type is used. */
struct use {
	const char *route;
	bool is_followed;
	u32 indirections;
};

static void free_struct(void *data)
{
	struct known_struct *known = data;

	g_free(known->tag);
	g_free(known->route);
	g_free(known);
}

static void take_token(struct pl_type_writer *writer, guint index)
{
	const char *before = pl_dependencies_token(writer->dependencies, index - 1);
	const char *after = pl_dependencies_token(writer->dependencies, index + 1);
	char *token = writer->dependencies->tokens->pdata[index];
	bool is_tag = !strcmp(before, "struct") || !strcmp(before, "union") || !strcmp(before, "enum");

	if (is_tag)
		g_hash_table_add(writer->tags, token);
	else if (strcmp(before, ".") != 0 && strcmp(before, "->") != 0)
		g_hash_table_add(writer->words, token);
	if (is_tag && strcmp(after, "*") != 0)
		g_hash_table_add(writer->copied, token);
	if (!strcmp(after, "["))
		g_hash_table_add(writer->indexed, token);
	/* probelet's own macros write __typeof__, and start their variables with pl_. */
	writer->infers_types |=
		!strcmp(token, "typeof") || (!strcmp(token, "__auto_type") && !g_str_has_prefix(after, "pl_"));
}

struct pl_type_writer *pl_type_writer_new(GString *prelude, struct pl_dependencies *dependencies)
{
	struct pl_type_writer *writer = g_new(struct pl_type_writer, 1);

	*writer = (struct pl_type_writer){
		.prelude = prelude,
		.dependencies = dependencies,
		.structs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_struct),
		.enums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.words = g_hash_table_new(g_str_hash, g_str_equal),
		.tags = g_hash_table_new(g_str_hash, g_str_equal),
		.copied = g_hash_table_new(g_str_hash, g_str_equal),
		.indexed = g_hash_table_new(g_str_hash, g_str_equal),
		.text_types = g_string_new(NULL),
	};
	for (guint i = 0; i < dependencies->tokens->len; i++)
		take_token(writer, i);
	return writer;
}

void pl_type_writer_free(struct pl_type_writer *writer)
{
	g_hash_table_unref(writer->structs);
	g_hash_table_unref(writer->enums);
	g_hash_table_unref(writer->taken);
	g_hash_table_unref(writer->words);
	g_hash_table_unref(writer->tags);
	g_hash_table_unref(writer->copied);
	g_hash_table_unref(writer->indexed);
	g_queue_clear(&writer->waiting);
	g_string_free(writer->text_types, true);
	g_free(writer);
}

enum pl_signature_reach pl_type_writer_reach(const struct pl_type_writer *writer, const char *name)
{
	if (g_hash_table_contains(writer->indexed, name))
		return PL_SIGNATURE_INDEXED;
	return g_hash_table_contains(writer->dependencies->members, name) ? PL_SIGNATURE_FOLLOWED
									  : PL_SIGNATURE_UNFOLLOWED;
}

static char *key_of(struct pl_source_type *type)
{
	g_autofree char *signature = pl_signature_of(type, PL_SIGNATURE_UNFOLLOWED);

	return g_strdup_printf("%p %s %s", (void *)type->owner, type->name, signature);
}

/* The program's own name, if the script uses that and has no other meaning for it. */
static bool take_plain_name(struct pl_type_writer *writer, const char *name, GHashTable *used)
{
	struct pl_dependencies *dependencies = writer->dependencies;

	if (!g_hash_table_contains(used, name) || g_hash_table_contains(dependencies->defined, name) ||
	    dependencies->vmlinux)
		return false;
	g_hash_table_add(dependencies->defined, g_strdup(name));
	return true;
}

static char *choose_tag(struct pl_type_writer *writer, const struct pl_source_type *type)
{
	g_autofree char *name = pl_c_name(type->name);
	char *tag;

	if (take_plain_name(writer, name, writer->tags))
		return g_steal_pointer(&name);
	tag = g_strdup_printf(PL_PROGRAM_STRUCT_PREFIX "%.60s", name);
	for (u32 number = 2; !g_hash_table_add(writer->taken, g_strdup(tag)); number++) {
		g_free(tag);
		tag = g_strdup_printf(PL_PROGRAM_STRUCT_PREFIX "%.60s_%u", name, number);
	}
	return tag;
}

static const char *integer_name(const struct pl_source_type *type)
{
	static const char *const names[][2] = {
		[1] = { "unsigned char", "signed char" },
		[2] = { "unsigned short", "short" },
		[4] = { "unsigned int", "int" },
		[8] = { "unsigned long long", "long long" },
		[16] = { "unsigned __int128", "__int128" },
	};

	return names[type->size][type->number->is_signed];
}

static bool has_free_enumerators(const struct pl_type_writer *writer, const struct pl_type *number)
{
	for (u32 i = 0; i < number->count; i++) {
		g_autofree char *name = pl_c_name(number->enumerators[i].name);

		if (g_hash_table_contains(writer->taken, name))
			return false;
	}
	return number->count;
}

/* C has one space for all enumerators, so an enum that repeats a name is a plain integer. */
static char *define_enum(struct pl_type_writer *writer, const struct pl_source_type *type)
{
	const struct pl_type *number = type->number;

	if (!has_free_enumerators(writer, number))
		return g_strdup(integer_name(type));

	g_autofree char *tag = choose_tag(writer, type);

	g_string_append_printf(writer->prelude, "enum %s : %s {", tag, integer_name(type));
	for (u32 i = 0; i < number->count; i++) {
		char *name = pl_c_name(number->enumerators[i].name);

		if (g_hash_table_add(writer->taken, name))
			g_string_append_printf(writer->prelude, " %s%s = (%s)%" PRIu64 "ULL,",
					       take_plain_name(writer, name, writer->words) ? "" : PL_ENUMERATOR_PREFIX,
					       name, integer_name(type), (u64)number->enumerators[i].value);
	}
	g_string_append(writer->prelude, " };\n");
	return g_strconcat("enum ", tag, NULL);
}

static const char *number_name(struct pl_type_writer *writer, struct pl_source_type *type)
{
	if (type->number->kind == PL_TYPE_FLOAT)
		return type->size == sizeof(float) ? "float" : "double";
	if (type->number->kind == PL_TYPE_BOOL && type->size == 1)
		return "_Bool";
	if (type->number->kind != PL_TYPE_ENUM)
		return type->is_char ? "char" : integer_name(type);

	g_autofree char *key = key_of(type);

	if (!g_hash_table_contains(writer->enums, key))
		g_hash_table_insert(writer->enums, g_strdup(key), define_enum(writer, type));
	return g_hash_table_lookup(writer->enums, key);
}

static void pad(GString *body, u64 *bit, u64 until)
{
	while (*bit < until) {
		u64 bits = *bit % 64 || until - *bit < 64 ? MIN(8 - *bit % 8, until - *bit) : 64;

		g_string_append_printf(body, " %s : %" PRIu64 ";", bits == 64 ? "long" : "char", bits);
		*bit += bits;
	}
}

/* Returns its type. It stands apart, since clang would relocate the members of a struct inside a relocated one. */
static char *define_fixed(struct pl_type_writer *writer, const char *body)
{
	char *type = g_strdup_printf("struct " PL_FIXED_STRUCT_PREFIX "%u", writer->fixed_structs++);

	g_string_append_printf(writer->prelude, "%s %s;\n", type, body);
	return type;
}

/* A view has one or two words of interest. @second may be NULL. */
static char *view_body(const struct pl_source_type *type, const char *data, const char *second)
{
	GString *body = g_string_new("{");
	u64 bit = 0;

	for (u32 offset = 0; offset < type->size; offset += sizeof(u64)) {
		const char *word = offset == type->view.data_offset    ? data
				   : offset == type->view.count_offset ? second
								       : NULL;

		if (word) {
			pad(body, &bit, 8 * (u64)offset);
			g_string_append_printf(body, " %s;", word);
			bit += 64;
		}
	}
	pad(body, &bit, 8 * type->size);
	return g_string_free(g_string_append(body, " }"), false);
}

static char *declare_text(struct pl_type_writer *writer, const struct pl_source_type *type, const char *declarator)
{
	const struct pl_view *view = &type->view;
	g_autofree char *tag = g_strdup_printf(PL_FIXED_STRUCT_PREFIX "text_%u_%u_%" PRIu64, view->data_offset,
					       view->count_offset, type->size);

	if (g_hash_table_add(writer->taken, g_strdup(tag))) {
		g_autofree char *body = view_body(type, "const void *data", "unsigned long long length");

		g_string_append_printf(writer->prelude, "struct %s %s;\n", tag, body);
		for (int is_pointer = 0; is_pointer < 2; is_pointer++)
			g_string_append_printf(writer->text_types, " struct %s%s : PL__TEXT_LAYOUT(%u, %u, %d),", tag,
					       is_pointer ? " *" : "", view->data_offset, view->count_offset,
					       is_pointer);
	}
	return g_strdup_printf("struct %s %s", tag, declarator);
}

static char *declare(struct pl_type_writer *writer, struct pl_source_type *type, const char *declarator,
		     struct use use);

static char *declare_pointer(struct pl_type_writer *writer, struct pl_source_type *type, const char *declarator,
			     struct use use)
{
	struct pl_source_type *target =
		use.is_followed && use.indirections < MAX_INDIRECTIONS ? pl_source_target(type) : NULL;

	if (!target || target->kind == PL_SOURCE_OPAQUE)
		return g_strconcat("const void *", declarator, NULL);

	g_autofree char *inner = g_strdup_printf(target->kind == PL_SOURCE_ARRAY ? "(*%s)" : "*%s", declarator);

	use.indirections++;
	return declare(writer, target, inner, use);
}

static char *declare_view(struct pl_type_writer *writer, struct pl_source_type *type, const char *declarator,
			  struct use use)
{
	if (type->view.kind == PL_VIEW_TEXT)
		return declare_text(writer, type, declarator);
	if (type->view.kind == PL_VIEW_POINTER && type->size == sizeof(u64))
		return declare_pointer(writer, type, declarator, use);

	bool is_pointer = type->view.kind == PL_VIEW_POINTER;
	g_autofree char *data = declare_pointer(writer, type, is_pointer ? "pointer" : "elements", use);
	g_autofree char *second = type->view.count_is_end ? declare_pointer(writer, type, "end", use)
							  : g_strdup("unsigned long long length");
	g_autofree char *body = view_body(type, data, is_pointer ? NULL : second);
	g_autofree char *view = define_fixed(writer, body);

	return g_strconcat(view, " ", declarator, NULL);
}

static u64 alignment_of(const struct pl_source_type *type);

static bool needs_packing(const struct pl_source_type *type, u64 *alignment)
{
	bool is_misaligned = false;

	*alignment = 1;
	for (u64 i = 0; i < type->count; i++) {
		const struct pl_source_member *member = &type->members[i];
		u64 own = member->bit_size ? 1 : alignment_of(member->type);

		is_misaligned |= !member->bit_size && member->bit_offset % (8 * own);
		*alignment = MAX(*alignment, own);
	}
	return is_misaligned || type->size % *alignment;
}

/* As the script's compiler will have it. */
static u64 alignment_of(const struct pl_source_type *type)
{
	u64 alignment;

	if (type->view.kind != PL_VIEW_NONE)
		return sizeof(u64);
	if (type->kind == PL_SOURCE_ARRAY)
		return alignment_of(type->target);
	if (type->kind == PL_SOURCE_STRUCT || type->kind == PL_SOURCE_UNION)
		return needs_packing(type, &alignment) ? 1 : alignment;
	return type->kind == PL_SOURCE_NUMBER || type->kind == PL_SOURCE_POINTER ? type->size : 1;
}

static char *compound_body(struct pl_type_writer *writer, struct pl_source_type *type, const char *route);

/* Returns how many bits it has declared. */
static u64 put_member(struct pl_type_writer *writer, GString *body, const struct pl_source_member *member,
		      const char *route)
{
	struct pl_source_type *type = member->type;
	g_autofree char *name = pl_c_name(member->name);
	g_autofree char *own_route = g_strconcat(route, ":", name, NULL);
	enum pl_signature_reach reach = pl_type_writer_reach(writer, name);
	const struct use use = { own_route, reach != PL_SIGNATURE_UNFOLLOWED, 0 };

	if (!name[0]) {
		g_autofree char *inner = compound_body(writer, type, route);

		g_string_append_printf(body, " %s %s;", type->kind == PL_SOURCE_UNION ? "union" : "struct", inner);
		return 8 * type->size;
	}

	/* The rest of a shared_ptr is padding. */
	bool is_smart = type->view.kind == PL_VIEW_POINTER && !type->view.data_offset;
	g_autofree char *declaration =
		is_smart ? declare_pointer(writer, type, name, use) : declare(writer, type, name, use);
	g_autofree char *signature = pl_signature_of(type, reach);

	g_string_append_printf(body, " %s", declaration);
	if (member->bit_size)
		g_string_append_printf(body, " : %u", member->bit_size);
	g_string_append_printf(body, " __attribute__((btf_decl_tag(\"" PL_PROGRAM_TYPE_TAG "%s\")));", signature);
	return member->bit_size ?: 8 * (is_smart ? sizeof(u64) : type->size);
}

/*
 * clang reads a relocated bitfield from the wrong bytes, so a run of them becomes one anonymous member, which starts at
 * a byte. Returns how many bits that has.
 */
static u64 put_bitfields(struct pl_type_writer *writer, GString *body, const struct pl_source_member *members,
			 guint count)
{
	g_autoptr(GString) run = g_string_new("{");
	u64 start = members->bit_offset / 8 * 8, bit = 0;

	for (guint i = 0; i < count; i++) {
		pad(run, &bit, members[i].bit_offset - start);
		bit += put_member(writer, run, &members[i], "");
	}
	pad(run, &bit, PL_ROUND_UP(bit, 8));
	g_string_append(run, " } __attribute__((packed))");

	g_autofree char *type = define_fixed(writer, run->str);

	g_string_append_printf(body, " %s;", type);
	return bit;
}

/* How many bitfields follow each other from @first on. In a union, each stands alone. */
static guint count_bitfields(const GArray *members, guint first, bool in_union)
{
	const struct pl_source_member *member = &g_array_index(members, struct pl_source_member, first);
	guint count = 0;

	while (first + count < members->len && member[count].bit_size && member[count].name[0] && !(in_union && count))
		count++;
	return count;
}

static int by_offset(const void *left, const void *right)
{
	const struct pl_source_member *a = left, *b = right;

	return (a->bit_offset > b->bit_offset) - (a->bit_offset < b->bit_offset);
}

/* An array of no stated size is kept, since it ends many a struct. */
static bool is_declarable(const struct pl_source_member *member)
{
	const struct pl_source_type *type = member->type;

	if (!member->name[0])
		return type->kind == PL_SOURCE_STRUCT || type->kind == PL_SOURCE_UNION;
	if (type->kind == PL_SOURCE_STRUCT && type->view.kind == PL_VIEW_NONE)
		return type->count && type->size;
	return type->size || type->kind == PL_SOURCE_ARRAY;
}

static char *compound_body(struct pl_type_writer *writer, struct pl_source_type *type, const char *route)
{
	g_autoptr(GArray) members = g_array_new(false, false, sizeof(struct pl_source_member));
	GString *body = g_string_new("{");
	u64 bit = 0, largest = 0, alignment;

	/* Rust orders them as it likes. */
	g_array_sort(g_array_append_vals(members, type->members, type->count), by_offset);
	for (guint i = 0; i < members->len; i++) {
		const struct pl_source_member *member = &g_array_index(members, struct pl_source_member, i);

		if (type->kind == PL_SOURCE_UNION)
			bit = 0;
		if (!is_declarable(member) || member->bit_offset < bit)
			continue;

		guint bitfields = count_bitfields(members, i, type->kind == PL_SOURCE_UNION);

		pad(body, &bit, member->bit_offset / 8 * 8);
		bit += bitfields ? put_bitfields(writer, body, member, bitfields)
				 : put_member(writer, body, member, route);
		i += bitfields ? bitfields - 1 : 0;
		largest = MAX(largest, bit);
	}
	if (type->kind == PL_SOURCE_STRUCT)
		pad(body, &bit, 8 * type->size);
	else if (largest < 8 * type->size)
		g_string_append_printf(body, " unsigned char pl_bytes_%u[%" PRIu64 "];",
				       g_hash_table_size(writer->taken), type->size);
	g_string_append_printf(body, " } __attribute__((%spreserve_access_index))",
			       needs_packing(type, &alignment) ? "packed, " : "");
	return g_string_free(body, false);
}

static const char *keyword_of(const struct pl_source_type *type)
{
	return type->kind == PL_SOURCE_UNION ? "union" : "struct";
}

static void define_struct(struct pl_type_writer *writer, struct known_struct *known)
{
	struct pl_source_type *type = known->type;

	if (known->is_written)
		return;
	known->is_written = true;

	g_autofree char *body = compound_body(writer, type, known->route);
	g_autofree char *signature = pl_signature_of(type, PL_SIGNATURE_UNFOLLOWED);

	g_string_append_printf(writer->prelude, "%s %s %s", keyword_of(type), known->tag, body);
	if (writer->infers_types || g_hash_table_contains(writer->copied, known->tag))
		g_string_append(writer->prelude, " __attribute__((btf_decl_tag(\"" PL_COPIED_TAG "\")))");
	g_string_append_printf(writer->prelude, " __attribute__((btf_decl_tag(\"" PL_PROGRAM_TYPE_TAG "%s:%s\")));\n",
			       signature, known->route);
	g_string_append_printf(writer->prelude,
			       "_Static_assert(sizeof(%s %s) == %" PRIu64 ", \"C cannot have this layout\");\n",
			       keyword_of(type), known->tag, type->size);
}

static struct known_struct *know_struct(struct pl_type_writer *writer, struct pl_source_type *type, const char *route)
{
	g_autofree char *key = key_of(type);
	struct known_struct *known = g_hash_table_lookup(writer->structs, key);

	if (known)
		return known;
	known = g_new(struct known_struct, 1);
	*known = (struct known_struct){ choose_tag(writer, type), g_strdup(route), type, false };
	g_hash_table_insert(writer->structs, g_steal_pointer(&key), known);
	g_string_append_printf(writer->prelude, "%s %s;\n", keyword_of(type), known->tag);
	g_queue_push_tail(&writer->waiting, known);
	return known;
}

static char *declare(struct pl_type_writer *writer, struct pl_source_type *type, const char *declarator, struct use use)
{
	if (type->view.kind != PL_VIEW_NONE)
		return declare_view(writer, type, declarator, use);
	if (type->kind == PL_SOURCE_NUMBER)
		return g_strconcat(number_name(writer, type), " ", declarator, NULL);
	if (type->kind == PL_SOURCE_POINTER)
		return declare_pointer(writer, type, declarator, use);
	if (type->kind == PL_SOURCE_ARRAY) {
		g_autofree char *inner = g_strdup_printf("%s[%" PRIu64 "]", declarator, type->count);

		/* An array needs its elements' size, also behind a pointer. */
		use.indirections = pl_source_has_members(type->target) ? 0 : use.indirections;
		return declare(writer, type->target, inner, use);
	}
	if (type->kind != PL_SOURCE_STRUCT && type->kind != PL_SOURCE_UNION)
		return g_strdup_printf("unsigned char (%s)[%" PRIu64 "]", declarator, type->size);

	struct known_struct *known = know_struct(writer, type, use.route);

	if (!use.indirections)
		define_struct(writer, known);
	return g_strconcat(keyword_of(type), " ", known->tag, " ", declarator, NULL);
}

char *pl_type_writer_declare(struct pl_type_writer *writer, struct pl_source_type *type, const char *name,
			     const char *route)
{
	const struct use use = { route, true, 0 };

	if (pl_variable_is_given_by_address(type)) {
		struct pl_source_type *target = type->kind == PL_SOURCE_ARRAY ? type->target : type;
		g_autofree char *pointer = g_strdup_printf(target->kind == PL_SOURCE_ARRAY ? "(*%s)" : "*%s", name);

		return declare(writer, target, pointer, use);
	}
	if (type->view.kind == PL_VIEW_POINTER && !type->view.data_offset)
		return declare_pointer(writer, type, name, use);
	return declare(writer, type, name, use);
}

void pl_type_writer_add_named(struct pl_type_writer *writer, struct pl_source_types *types, const char *function)
{
	g_autoptr(GList) tags = g_list_sort(g_hash_table_get_keys(writer->tags), (GCompareFunc)strcmp);
	Dwarf_Die definition;

	for (const GList *tag = tags; tag && !writer->dependencies->vmlinux; tag = tag->next) {
		if (g_str_has_prefix(tag->data, "pl_") || !pl_dependencies_lack_tag(writer->dependencies, tag->data) ||
		    !pl_find_definition_named(types, tag->data, &definition))
			continue;

		g_autofree char *route = g_strconcat(function, ":" PL_ROUTE_BY_NAME, tag->data, NULL);
		struct pl_source_type *type = pl_source_type_from_die(types, &definition);

		if (type->kind == PL_SOURCE_STRUCT || type->kind == PL_SOURCE_UNION)
			know_struct(writer, type, route);
	}
}

void pl_type_writer_define_waiting(struct pl_type_writer *writer)
{
	for (struct known_struct *known; (known = g_queue_pop_head(&writer->waiting));)
		define_struct(writer, known);
}

void pl_type_writer_finish(struct pl_type_writer *writer)
{
	pl_type_writer_define_waiting(writer);
	if (writer->text_types->len)
		g_string_append_printf(writer->prelude, "#define PL_TEXT_TYPES %s\n", writer->text_types->str);
}
