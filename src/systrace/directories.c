/* The entries that getdents() and getdents64() return. */
#include "systrace/decoder.h"

/* False when @bytes end within the entry. */
static bool write_entry(struct pl_decoder *decoder, struct pl_cursor *bytes, bool is_64)
{
	const u8 *start = bytes->at;
	u64 inode = is_64 ? pl_take_u64(bytes) : pl_take_word(decoder, bytes);
	u64 offset = is_64 ? pl_take_u64(bytes) : pl_take_word(decoder, bytes);
	u16 length = pl_take_u16(bytes);
	struct pl_cursor rest = pl_take_part(bytes, (u64)length - (bytes->at - start));

	if (!pl_cursor_left(&rest))
		return false;

	/* The older call keeps the type in the last byte. */
	u8 type = is_64 ? pl_take_u8(&rest) : *--rest.end;
	const char *name = pl_take_string(&rest);

	pl_write_next(decoder);
	pl_write_open(decoder, '{');
	pl_put_unsigned(pl_write_key(decoder, "d_ino"), inode);
	if (decoder->as_json) {
		pl_write_member(decoder, "d_off", is_64 ? &pl_form_s64 : &pl_form_ulong, offset);
		pl_put_unsigned(pl_write_key(decoder, "d_reclen"), length);
	}
	pl_write_member(decoder, "d_type", &pl_form_dirent_type, type);
	pl_write_key(decoder, "d_name");
	pl_write_string(decoder, name, strlen(name));
	pl_write_close(decoder, '}');
	return true;
}

void pl_write_directory_entries(struct pl_decoder *decoder, struct pl_part part, bool is_64)
{
	bool is_whole = true;

	pl_write_open(decoder, '[');
	while (is_whole && pl_cursor_left(&part.bytes))
		is_whole = write_entry(decoder, &part.bytes, is_64);
	pl_write_end_of_list(decoder, part.flags | (is_whole ? 0 : PL_PART_CUT));
}
