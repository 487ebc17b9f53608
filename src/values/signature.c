#include "values/signature.h"

#define MAX_INDIRECTIONS 8
#define DIGEST_LENGTH 12

static const char *const keywords[] = {
	"asm",	  "auto", "bool",     "break",	  "case",   "char",	"const",  "continue", "default", "do",
	"double", "else", "enum",     "extern",	  "false",  "float",	"for",	  "goto",     "if",	 "inline",
	"int",	  "long", "register", "restrict", "return", "short",	"signed", "sizeof",   "static",	 "struct",
	"switch", "true", "typedef",  "typeof",	  "union",  "unsigned", "void",	  "volatile", "while",	 NULL,
};

char *pl_c_name(const char *name)
{
	char *identifier =
		g_strconcat(g_ascii_isdigit(*name) ? "_" : "", name, g_strv_contains(keywords, name) ? "_" : "", NULL);

	return g_strcanon(identifier, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
}

static bool is_plain_compound(const struct pl_source_type *type)
{
	return pl_source_has_members(type) && type->view.kind == PL_VIEW_NONE;
}

static void describe(GString *text, struct pl_source_type *type, enum pl_signature_reach reach, u32 indirections)
{
	const struct pl_view *view = &type->view;
	bool leads_on =
		type->kind == PL_SOURCE_POINTER || view->kind == PL_VIEW_POINTER || view->kind == PL_VIEW_SEQUENCE;

	if (indirections && is_plain_compound(type)) {
		g_string_append_printf(text, "{%" PRIu64 "}", reach == PL_SIGNATURE_INDEXED ? type->size : 0);
		return;
	}
	g_string_append_printf(text, "(%d %" PRIu64 " %d %u %u %d", type->kind, type->size, view->kind,
			       view->data_offset, view->count_offset, view->count_is_end);
	if (type->kind == PL_SOURCE_NUMBER) {
		g_string_append_printf(text, " %d %d", type->number->kind, type->number->is_signed);
		for (u32 i = 0; i < type->number->count; i++)
			g_string_append_printf(text, " %s=%" PRId64, type->number->enumerators[i].name,
					       type->number->enumerators[i].value);
	} else if (type->kind == PL_SOURCE_ARRAY) {
		describe(text, type->target, reach, indirections);
	} else if (leads_on && reach != PL_SIGNATURE_UNFOLLOWED && indirections < MAX_INDIRECTIONS) {
		describe(text, pl_source_target(type), view->kind == PL_VIEW_SEQUENCE ? PL_SIGNATURE_INDEXED : reach,
			 indirections + 1);
	}
	for (u64 i = 0; is_plain_compound(type) && i < type->count; i++) {
		const struct pl_source_member *member = &type->members[i];

		g_string_append_printf(text, " %s@%" PRIu64 ":%u", member->name, member->bit_offset, member->bit_size);
		describe(text, member->type, PL_SIGNATURE_UNFOLLOWED, 0);
	}
	g_string_append_c(text, ')');
}

char *pl_signature_of(struct pl_source_type *type, enum pl_signature_reach reach)
{
	g_autoptr(GString) text = g_string_new(NULL);

	describe(text, type, reach, 0);

	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);

	return g_strdup_printf("%d%.*s", reach, DIGEST_LENGTH, digest);
}

bool pl_signature_matches(struct pl_source_type *type, const char *signature)
{
	g_autofree char *own = pl_signature_of(type, CLAMP(g_ascii_digit_value(*signature), 0, PL_SIGNATURE_INDEXED));

	return strcmp(own, signature) == 0;
}

bool pl_source_find_member(const struct pl_source_type *parent, const char *c_name, struct pl_source_member *found)
{
	for (u64 i = 0; pl_source_has_members(parent) && i < parent->count; i++) {
		const struct pl_source_member *member = &parent->members[i];
		g_autofree char *name = pl_c_name(member->name);

		if (name[0] && strcmp(name, c_name) == 0) {
			*found = *member;
			return true;
		}
		if (!name[0] && pl_source_find_member(member->type, c_name, found)) {
			found->bit_offset += member->bit_offset;
			return true;
		}
	}
	return false;
}

struct pl_source_type *pl_source_struct_behind(struct pl_source_type *type)
{
	for (u32 i = 0; i < MAX_INDIRECTIONS && !is_plain_compound(type); i++) {
		if (type->kind != PL_SOURCE_POINTER && type->kind != PL_SOURCE_ARRAY && type->view.kind == PL_VIEW_NONE)
			return NULL;
		type = pl_source_target(type);
	}
	return is_plain_compound(type) ? type : NULL;
}
