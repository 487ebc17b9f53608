#include "symbols/python.h"

#include "base/cursor.h"
#include "symbols/dynamic.h"

#define THREAD_SINCE_3_13 .next_thread = 8, .pthread = 152, .tid = 160, .first_frame = 72
#define FRAME_SINCE_3_12 .frame_code = 0, .frame_previous = 8, .frame_instruction = 56, .entry_value = 3
#define CODE_SINCE_3_12 \
	.first_line = 68, .version = 92, .file = 112, .name = 128, .line_table = 136, .ascii_text = 40, .other_text = 56

/* Since 3.13, _PyRuntime starts with a table of offsets, which has those that change between a version's releases. */
#define DEBUG_TABLE_MAGIC "xdebugpy"
#define DEBUG_WITHOUT_GIL 16
#define DEBUG_FIRST_INTERPRETER 40
#define DEBUG_NEXT_INTERPRETER 64
#define DEBUG_FIRST_THREAD 72

/* clang-format off */
static const struct {
	u8 minor;
	struct pl_python_layout layout;
} versions[] = {
	{ 11, { .first_interpreter = 40, .next_interpreter = 0, .first_thread = 16,
		.next_thread = 8, .pthread = 152, .tid = 160, .first_frame = 56,
		.has_c_frames = true, .c_frame_current = 8, .c_frame_previous = 16,
		.frame_code = 32, .frame_previous = 48, .frame_instruction = 56,
		.entry_byte = 68, .entry_value = 1, .entry_runs_code = true,
		.first_line = 72, .file = 112, .name = 128, .line_table = 136, .first_traceable = 168, .bytecode = 184,
		.ascii_text = 48, .other_text = 72 } },
	{ 12, { .first_interpreter = 40, .next_interpreter = 0, .first_thread = 72,
		.next_thread = 8, .pthread = 136, .tid = 144, .first_frame = 56,
		.has_c_frames = true, .c_frame_current = 0,
		FRAME_SINCE_3_12, .entry_byte = 70, CODE_SINCE_3_12, .first_traceable = 176, .bytecode = 192 } },
	{ 13, { THREAD_SINCE_3_13,
		FRAME_SINCE_3_12, .entry_byte = 70, CODE_SINCE_3_12, .first_traceable = 184, .bytecode = 200 } },
	{ 14, { THREAD_SINCE_3_13,
		FRAME_SINCE_3_12, .entry_byte = 74, CODE_SINCE_3_12, .first_traceable = 192, .bytecode = 208 } },
};
/* clang-format on */

/* The forms of an entry in a line table. Those below the first change no line. */
enum {
	LINE_SAME = 10, /* the next two add 1 and 2 */
	LINE_WITHOUT_COLUMNS = 13,
	LINE_LONG = 14,
	LINE_NONE = 15,
};

static u64 word_in_file(struct pl_binary *binary, u64 address)
{
	size_t size = 0;
	const u8 *bytes = pl_binary_bytes_at(binary, address, &size);
	struct pl_cursor cursor = pl_cursor_over(bytes, bytes ? size : 0);

	return pl_take_u64(&cursor);
}

static void read_debug_table(struct pl_binary *binary, struct pl_python *python)
{
	u64 magic = word_in_file(binary, python->runtime);

	if (word_in_file(binary, python->runtime + DEBUG_WITHOUT_GIL)) {
		g_strlcat(python->version, " without the GIL", sizeof(python->version));
		python->is_known = false;
	}
	python->is_known &= !memcmp(&magic, DEBUG_TABLE_MAGIC, sizeof(magic));
	python->layout.first_interpreter = word_in_file(binary, python->runtime + DEBUG_FIRST_INTERPRETER);
	python->layout.next_interpreter = word_in_file(binary, python->runtime + DEBUG_NEXT_INTERPRETER);
	python->layout.first_thread = word_in_file(binary, python->runtime + DEBUG_FIRST_THREAD);
}

struct pl_python pl_python_find(struct pl_binary *binary)
{
	struct pl_python python = { .version = "before 3.11" };
	u64 size = 0;

	python.loop_start = pl_dynamic_find_defined(binary, "_PyEval_EvalFrameDefault", &size);
	python.loop_end = python.loop_start + size;
	if (!python.loop_start)
		return python;
	python.runtime = pl_dynamic_find_defined(binary, "_PyRuntime", &size) ?: python.loop_start;

	u64 version = word_in_file(binary, pl_dynamic_find_defined(binary, "Py_Version", &size) ?: UINT64_MAX);
	u8 major = version >> 24, minor = version >> 16;

	if (version)
		g_snprintf(python.version, sizeof(python.version), "%u.%u", major, minor);
	for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
		if (major == 3 && minor == versions[i].minor) {
			python.is_known = true;
			python.layout = versions[i].layout;
		}
	}
	if (python.is_known && !python.layout.first_interpreter)
		read_debug_table(binary, &python);
	return python;
}

static u64 word_at(const u8 *object, size_t size, size_t offset)
{
	struct pl_cursor cursor = pl_cursor_over(object, size);

	pl_take(&cursor, offset);
	return pl_take_u64(&cursor);
}

char *pl_python_string(const struct pl_python_layout *layout, const u8 *object, size_t size)
{
	u32 state = word_at(object, size, PL_PYTHON_STRING_STATE), width = PL_PYTHON_CHARACTER_SIZE(state);
	size_t start = PL_PYTHON_IS_ASCII(state) ? layout->ascii_text : layout->other_text;

	if ((width != 1 && width != 2 && width != 4) || size < start)
		return NULL;

	u64 length = MIN(word_at(object, size, PL_PYTHON_LENGTH), MIN(size - start, PL_PYTHON_STRING_ROOM) / width);
	GString *text = g_string_sized_new(length);

	for (u64 i = 0; i < length; i++) {
		gunichar character = 0;

		memcpy(&character, object + start + i * width, width);
		g_string_append_unichar(text, character && g_unichar_validate(character) ? character : 0xfffd);
	}
	return g_string_free(text, false);
}

GBytes *pl_python_bytes(const u8 *object, size_t size)
{
	u64 length = word_at(object, size, PL_PYTHON_LENGTH);

	if (!length || size < PL_PYTHON_BYTES_DATA)
		return NULL;
	return g_bytes_new(object + PL_PYTHON_BYTES_DATA,
			   MIN(length, MIN(size - PL_PYTHON_BYTES_DATA, PL_PYTHON_MAX_LINE_TABLE)));
}

/* Six bits in a byte, lowest first, and then the sign in the lowest bit. */
static s32 take_line_change(const u8 *at, const u8 *end)
{
	u32 value = 0;

	for (int shift = 0; at < end && shift < 30; shift += 6) {
		value |= (u32)(*at & 0x3f) << shift;
		if (!(*at++ & 0x40))
			break;
	}
	return value & 1 ? -(s32)(value >> 1) : (s32)(value >> 1);
}

/* Only an entry's first byte has its top bit set. It holds the form, and the number of instructions less one. */
u32 pl_python_line(GBytes *line_table, s32 first_line, s64 index)
{
	size_t size = 0;
	const u8 *table = line_table ? g_bytes_get_data(line_table, &size) : NULL;
	s64 line = first_line;

	for (size_t at = 0; at < size; at++) {
		int form = table[at] >> 3 & 0xf;

		if (!(table[at] & 0x80))
			continue;
		if (form == LINE_WITHOUT_COLUMNS || form == LINE_LONG)
			line += take_line_change(table + at + 1, table + size);
		else if (form > LINE_SAME && form != LINE_NONE)
			line += form - LINE_SAME;
		index -= (table[at] & 7) + 1;
		if (index < 0)
			return form == LINE_NONE ? 0 : CLAMP(line, 0, INT32_MAX);
	}
	return 0;
}
