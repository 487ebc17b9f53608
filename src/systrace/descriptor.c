/* The path behind a descriptor, spelt as /proc/PID/fd spells it. */
#include <linux/magic.h>

#include "base/escape.h"
#include "systrace/decoder.h"

#define PIDFS_MAGIC 0x50494446
#define MAX_TEXT (2 * PL_TRACE_MAX_PATH)

/* Each of these returns the length of what it left in @text. */
static size_t spell_pseudo_file(char text[MAX_TEXT], struct pl_cursor bytes)
{
	u64 magic = pl_take_u64(&bytes);
	u64 inode = pl_take_u64(&bytes);
	const char *name = pl_take_string(&bytes);

	switch (magic) {
	case PIPEFS_MAGIC:
		return g_snprintf(text, MAX_TEXT, "pipe:[%" PRIu64 "]", inode);
	case SOCKFS_MAGIC:
		return g_snprintf(text, MAX_TEXT, "socket:[%" PRIu64 "]", inode);
	case NSFS_MAGIC:
		return g_snprintf(text, MAX_TEXT, "namespace:[%" PRIu64 "]", inode);
	case PIDFS_MAGIC:
		return g_snprintf(text, MAX_TEXT, "anon_inode:[pidfd]");
	case ANON_INODE_FS_MAGIC:
		return g_snprintf(text, MAX_TEXT, "anon_inode:%.255s", name);
	default:
		return g_snprintf(text, MAX_TEXT, "/%.255s (deleted)", name);
	}
}

static size_t spell_path(char text[MAX_TEXT], const struct pl_part *part)
{
	struct pl_cursor names = part->bytes;
	size_t size = pl_cursor_left(&names);
	size_t start = 0;

	if (part->flags & PL_PART_CUT || size > MAX_TEXT - 32)
		start = g_strlcpy(text, "...", MAX_TEXT);
	if (size > MAX_TEXT - 32 || (size && names.end[-1]))
		return start;

	/* The names come innermost first, and a slash takes the place of each one's NUL. */
	size_t end = start + size;

	for (size_t at = end; pl_cursor_left(&names);) {
		const char *name = pl_take_string(&names);
		size_t length = strlen(name);

		at -= length + 1;
		text[at] = '/';
		memcpy(text + at + 1, name, length);
	}
	if (!end)
		text[end++] = '/';
	if (part->flags & PL_PART_DELETED)
		end += g_strlcpy(text + end, " (deleted)", MAX_TEXT - end);
	return end;
}

/* A '>' would end the path for whoever parses the line. */
static void put_between_brackets(struct pl_buffer *out, const char *text, size_t length)
{
	const char *end = text + length, *bracket;

	while ((bracket = memchr(text, '>', end - text))) {
		pl_put_escaped(out, text, bracket - text);
		pl_put_text(out, "\\x3e");
		text = bracket + 1;
	}
	pl_put_escaped(out, text, end - text);
}

void pl_put_descriptor_path(struct pl_buffer *out, const struct pl_part *part, bool as_json)
{
	char text[MAX_TEXT];
	size_t length = part->flags & PL_PART_PSEUDO ? spell_pseudo_file(text, part->bytes) : spell_path(text, part);

	if (as_json)
		pl_put_json_string(out, text, length);
	else
		put_between_brackets(out, text, length);
}
