#include "symbols/mini_debug.h"

#include <lzma.h>

#include "base/buffer.h"
#include "symbols/elf_symbols.h"
#include "symbols/file.h"

#define MAX_SIZE (256 * 1024 * 1024)
#define CHUNK (64 * 1024)

static bool unpack(const Elf_Data *packed, struct pl_buffer *out)
{
	lzma_stream stream = { .next_in = packed->d_buf, .avail_in = packed->d_size };
	lzma_ret result = lzma_stream_decoder(&stream, MAX_SIZE, 0);

	while (result == LZMA_OK && out->length < MAX_SIZE) {
		stream.next_out = (u8 *)pl_buffer_reserve(out, CHUNK);
		stream.avail_out = CHUNK;
		result = lzma_code(&stream, LZMA_FINISH);
		out->length += CHUNK - stream.avail_out;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

void pl_add_mini_debug_symbols(struct pl_symbol_table *table, Elf *elf)
{
	Elf_Data *packed = elf_rawdata(pl_elf_section(elf, ".gnu_debugdata"), NULL);
	g_auto(pl_buffer) image = {};

	if (!packed || !unpack(packed, &image))
		return;

	Elf *inner = elf_memory(image.data, image.length);

	pl_add_elf_symbols(table, inner, ".symtab");
	elf_end(inner);
}
