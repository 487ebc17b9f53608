#include "values/views.h"

#include "symbols/scopes.h"

#define LIBSTDCXX_STRING "std::__cxx11::basic_string<char,"
#define LIBSTDCXX_STRING_SIZE 32

/* The members may lie in nested structs. */
static const struct layout {
	const char *name; /* a glob; NULL for Go, which calls a string or a slice after the type that it defines */
	enum pl_view_kind kind;
	const char *data, *count;
	bool count_is_end;
} layouts[] = {
	/* libstdc++ */
	{ "basic_string<char,*", PL_VIEW_TEXT, "_M_p", "_M_string_length", false },
	{ "basic_string_view<char,*", PL_VIEW_TEXT, "_M_str", "_M_len", false },
	{ "vector<*", PL_VIEW_SEQUENCE, "_M_start", "_M_finish", true },
	{ "span<*", PL_VIEW_SEQUENCE, "_M_ptr", "_M_extent_value", false },
	{ "unique_ptr<*", PL_VIEW_POINTER, "_M_head_impl", NULL, false },
	{ "shared_ptr<*", PL_VIEW_POINTER, "_M_ptr", NULL, false },
	/* libc++ */
	{ "basic_string_view<char,*", PL_VIEW_TEXT, "__data_", "__size_", false },
	{ "basic_string_view<char,*", PL_VIEW_TEXT, "__data", "__size", false },
	{ "vector<*", PL_VIEW_SEQUENCE, "__begin_", "__end_", true },
	/* Rust */
	{ "&str", PL_VIEW_TEXT, "data_ptr", "length", false },
	{ "&mut str", PL_VIEW_TEXT, "data_ptr", "length", false },
	{ "*Box<str,*", PL_VIEW_TEXT, "data_ptr", "length", false },
	{ "&std::path::Path", PL_VIEW_TEXT, "data_ptr", "length", false },
	{ "&std::ffi::os_str::OsStr", PL_VIEW_TEXT, "data_ptr", "length", false },
	{ "String", PL_VIEW_TEXT, "pointer", "len", false },
	{ "PathBuf", PL_VIEW_TEXT, "pointer", "len", false },
	{ "*[*]*", PL_VIEW_SEQUENCE, "data_ptr", "length", false },
	{ "Vec<*", PL_VIEW_SEQUENCE, "pointer", "len", false },
	/* Go */
	{ NULL, PL_VIEW_TEXT, "str", "len", false },
	{ NULL, PL_VIEW_SEQUENCE, "array", "len", false },
};

/*
 * A member of 8 bytes, which is a pointer or else an integer. Of several, the last: a unique_ptr's deleter may be a
 * pointer of the same name, and comes first.
 */
static struct pl_source_type *find_word(const struct pl_source_type *parent, const char *name, enum pl_source_kind kind,
					u32 *offset)
{
	struct pl_source_type *last = NULL;

	for (u64 i = 0; parent->kind == PL_SOURCE_STRUCT && i < parent->count; i++) {
		const struct pl_source_member *member = &parent->members[i];
		/* A member that hides one of a base class has made that one take a prefix. */
		bool is_it =
			g_str_has_suffix(member->name, name) && member->type->kind == kind && member->type->size == 8;
		u32 inside = 0;
		struct pl_source_type *found = is_it ? member->type : find_word(member->type, name, kind, &inside);

		if (found && (!last || inside + member->bit_offset / 8 > *offset)) {
			last = found;
			*offset = inside + member->bit_offset / 8;
		}
	}
	return last;
}

static bool has_go_shape(const struct pl_source_type *type, const struct layout *layout)
{
	Dwarf_Die die = type->die, unit;
	u64 count = layout->kind == PL_VIEW_TEXT ? 2 : 3;

	return dwarf_srclang(dwarf_diecu(&die, &unit, NULL, NULL)) == DW_LANG_Go && type->count == count &&
	       strcmp(type->members[0].name, layout->data) == 0 && strcmp(type->members[1].name, layout->count) == 0;
}

static bool try_layout(struct pl_source_type *type, const struct layout *layout, struct pl_source_type *element)
{
	struct pl_view view = { layout->kind, .count_is_end = layout->count_is_end };
	enum pl_source_kind count_kind = layout->count_is_end ? PL_SOURCE_POINTER : PL_SOURCE_NUMBER;

	if (layout->name ? !g_pattern_match_simple(layout->name, type->name) : !has_go_shape(type, layout))
		return false;
	view.pointer = find_word(type, layout->data, PL_SOURCE_POINTER, &view.data_offset);
	if (!view.pointer || (layout->count && !find_word(type, layout->count, count_kind, &view.count_offset)))
		return false;
	/* A Vec's own pointer is one to bytes. */
	if (g_str_has_prefix(type->name, "Vec<")) {
		if (!element)
			return false;
		view.element = element;
	}
	type->view = view;
	return true;
}

void pl_view_recognise(struct pl_source_type *type, struct pl_source_type *element)
{
	/* This one packs its elements into bits. */
	if (g_str_has_prefix(type->name, "vector<bool,"))
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
		if (try_layout(type, &layouts[i], element))
			return;
	pl_view_recognise_by_name(type);
}

bool pl_view_recognise_by_name(struct pl_source_type *type)
{
	g_autofree char *name =
		g_str_has_prefix(type->name, "basic_string<") ? pl_die_qualified_name(&type->die) : NULL;

	if (!name || !g_str_has_prefix(name, LIBSTDCXX_STRING))
		return false;
	type->kind = PL_SOURCE_STRUCT;
	type->size = LIBSTDCXX_STRING_SIZE;
	type->has_identity = true;
	type->view = (struct pl_view){ PL_VIEW_TEXT, 0, 8, .element = &type->owner->nothing };
	return true;
}
