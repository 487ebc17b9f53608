#include "base/nearest.h"

#define MAX_NAME 127

/*
 * Edits between two names; swapping neighbours counts as one, and case is free. It gives up with a number above
 * @limit as soon as that is certain, since most of a kernel's names are nothing like the wanted one.
 */
static unsigned int edit_distance(const char *a, size_t a_length, const char *b, size_t b_length, unsigned int limit)
{
	unsigned int rows[3][MAX_NAME + 1];

	if (MAX(a_length, b_length) - MIN(a_length, b_length) > limit)
		return limit + 1;
	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		unsigned int *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
		unsigned int least = i;

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			bool differs = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);

			row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + differs);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], two_above[j - 2] + 1);
			least = MIN(least, row[j]);
		}
		if (least > limit)
			return least;
	}
	return rows[a_length % 3][b_length];
}

void pl_nearest_offer(struct pl_nearest *nearest, const char *name)
{
	size_t wanted_length = strlen(nearest->wanted), length = strlen(name);
	unsigned int limit = MAX(2, wanted_length / 3);

	if (wanted_length > MAX_NAME || length > MAX_NAME)
		return;

	bool contains_wanted = wanted_length >= 3 && strstr(name, nearest->wanted);
	unsigned int distance =
		edit_distance(nearest->wanted, wanted_length, name, length, contains_wanted ? MAX_NAME : limit);

	if (distance > limit && !contains_wanted)
		return;
	for (int i = 0; i < PL_NEAREST_COUNT; i++) {
		if (!g_strcmp0(nearest->names[i], name))
			return;
		if (nearest->names[i] && nearest->distances[i] <= distance)
			continue;
		g_free(nearest->names[PL_NEAREST_COUNT - 1]);
		for (int j = PL_NEAREST_COUNT - 1; j > i; j--) {
			nearest->names[j] = nearest->names[j - 1];
			nearest->distances[j] = nearest->distances[j - 1];
		}
		nearest->names[i] = g_strdup(name);
		nearest->distances[i] = distance;
		return;
	}
}

const char *pl_nearest_hint(struct pl_nearest *nearest)
{
	GString *hint = g_string_new(NULL);

	for (int i = 0; i < PL_NEAREST_COUNT && nearest->names[i]; i++)
		if (nearest->distances[i] <= nearest->distances[0] + 1)
			g_string_append_printf(hint, "%s '%s'", i ? " or" : "; did you mean", nearest->names[i]);
	if (hint->len)
		g_string_append_c(hint, '?');
	g_free(nearest->hint);
	nearest->hint = g_string_free(hint, FALSE);
	return nearest->hint;
}

void pl_nearest_clear(struct pl_nearest *nearest)
{
	for (int i = 0; i < PL_NEAREST_COUNT; i++)
		g_free(nearest->names[i]);
	g_free(nearest->hint);
}
