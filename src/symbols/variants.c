#include "symbols/variants.h"

#include "symbols/flow.h"

#define PLACE(places, i) (&g_array_index(places, struct pl_place, i))

bool pl_is_deleting_destructor(const char *name)
{
	return name && g_str_has_prefix(name, "_Z") && g_str_has_suffix(name, "D0Ev");
}

/* Variants differ in one digit of their mangled names, as "C1" and "C2" do. Versions have the very same name. */
static bool are_variants(const struct pl_symbol *one, const struct pl_symbol *other)
{
	const char *a = one->name, *b = other->name;
	size_t at = 0;

	while (a[at] && a[at] == b[at])
		at++;
	if (!a[at] && !b[at])
		return one->binding != STB_LOCAL && other->binding != STB_LOCAL;
	if (!g_str_has_prefix(a, "_Z") || !at || !strchr("CD", a[at - 1]))
		return false;
	return g_ascii_isdigit(a[at]) && g_ascii_isdigit(b[at]) && strcmp(a + at + 1, b + at + 1) == 0;
}

static bool calls(const struct pl_flow *flow, u64 address)
{
	for (guint i = 0; i < flow->callees->len; i++)
		if (g_array_index(flow->callees, u64, i) == address)
			return true;
	return false;
}

static bool calls_variant(struct pl_binary *binary, const GArray *places, const struct pl_place *outer)
{
	g_autoptr(pl_flow) flow = NULL;

	for (guint i = 0; i < places->len; i++) {
		const struct pl_place *inner = PLACE(places, i);

		if (inner == outer || !inner->is_entry || !are_variants(outer->symbol, inner->symbol))
			continue;
		if (!flow)
			flow = pl_flow_new(binary, outer->address, false);
		if (calls(flow, inner->address))
			return true;
	}
	return false;
}

void pl_places_drop_wrappers(struct pl_binary *binary, GArray *places)
{
	for (guint i = places->len; i-- > 0;) {
		const struct pl_place *place = PLACE(places, i);

		if (place->is_entry && !place->has_own_body && calls_variant(binary, places, place))
			g_array_remove_index(places, i);
	}
}
