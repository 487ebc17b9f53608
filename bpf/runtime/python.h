/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Lists the current thread's frames in CPython, and sends each code object's names the first time that it is seen. */
#pragma once

#define MAX_PYTHON_THREADS 4096
/* A pthread_t is the thread pointer, or points to a struct just below it. */
#define PTHREAD_SIZE 4096
/* Since 3.14, a frame's references keep flags in these. */
#define REFERENCE_FLAGS 3
#define MIXED_WORDS 32

/* Both are caches, in which a newcomer takes the place of whatever was there. */
struct pl_map_definition SEC("maps") python_threads = { BPF_MAP_TYPE_ARRAY, sizeof(u32), sizeof(u64) };
struct pl_map_definition SEC("maps") python_codes = { BPF_MAP_TYPE_ARRAY, sizeof(u32), sizeof(u64),
						      .flags = BPF_F_MMAPABLE };

/* Reads the start of a struct into room->object. */
static __always_inline bool read_object(struct pl_stack_room *room, u64 address, u64 size)
{
	return !bpf_probe_read_user(room->object, size % PL_PYTHON_OBJECT_ROOM, (void *)address);
}

static __always_inline u64 object_word(const struct pl_stack_room *room, u64 offset)
{
	return *(const u64 *)(room->object + (offset & (PL_PYTHON_OBJECT_ROOM - sizeof(u64))));
}

/* On arm64, the kernel learns the main thread's pointer only when that thread first leaves its CPU. */
static __always_inline bool is_own_thread_state(const struct pl_stack_room *room)
{
	const struct pl_python_layout *layout = &room->language.python;

	if (!room->thread_pointer)
		return object_word(room, layout->tid) == current_tid();
	return room->thread_pointer - object_word(room, layout->pthread) < PTHREAD_SIZE;
}

/* If room->thread is the current thread's, and runs Python code, this sets room->frame. If not, it moves on. */
static __always_inline bool try_thread_state(struct pl_stack_room *room)
{
	const struct pl_python_layout *layout = &room->language.python;

	if (read_object(room, room->thread, layout->tid + sizeof(u64)) && is_own_thread_state(room)) {
		room->frame = room->c_frame = object_word(room, layout->first_frame);
		if (layout->has_c_frames)
			room->frame = read_user_word(room->c_frame + layout->c_frame_current);
	}
	if (!READ_ONCE(room->frame))
		room->thread = object_word(room, layout->next_thread);
	return READ_ONCE(room->frame);
}

static long search_thread_states(u32 index, struct pl_stack_room **holder)
{
	struct pl_stack_room *room = *holder;
	const struct pl_python_layout *layout = &room->language.python;

	if (room->thread)
		return try_thread_state(room);
	if (!room->interpreter)
		return 1;
	room->thread = read_user_word(room->interpreter + layout->first_thread);
	room->interpreter = read_user_word(room->interpreter + layout->next_interpreter);
	return 0;
}

static __always_inline void copy_python_string(const struct pl_stack_room *room, u8 *to, u64 string)
{
	const struct pl_python_layout *layout = &room->language.python;

	bpf_probe_read_user(to, PL_PYTHON_STRING_STATE + sizeof(u64), (void *)string);

	u32 kind = *(const u32 *)(to + PL_PYTHON_STRING_STATE);
	u64 size = *(const u64 *)(to + PL_PYTHON_LENGTH) * PL_PYTHON_CHARACTER_SIZE(kind);

	size += PL_PYTHON_IS_ASCII(kind) ? layout->ascii_text : layout->other_text;
	barrier_var(size);
	bpf_probe_read_user(to, size < PL_PYTHON_STRING_ROOM ? size : PL_PYTHON_STRING_ROOM, (void *)string);
}

/* Sends the code object that room->object holds, under room->id. */
static __always_inline bool send_python_code(struct pl_stack_room *room)
{
	const struct pl_python_layout *layout = &room->language.python;
	u64 table = object_word(room, layout->line_table);
	struct pl_ticket ticket;

	room->table_size =
		PL_PYTHON_BYTES_DATA + smaller(read_user_word(table + PL_PYTHON_LENGTH), PL_PYTHON_MAX_LINE_TABLE);

	struct pl_python_code *code = start_stack_record(room, &ticket, PL_RECORD_PYTHON_CODE,
							 (sizeof(*code) + READ_ONCE(room->table_size) + 7) & ~7);

	if (!code)
		return false;

	u64 table_size = READ_ONCE(room->table_size);

	code->start.id = room->id;
	if (table_size <= PL_PYTHON_BYTES_DATA + PL_PYTHON_MAX_LINE_TABLE)
		bpf_probe_read_user(code->line_table, table_size, (void *)object_word(room, layout->line_table));
	bpf_probe_read_kernel(code->object, sizeof(code->object), room->object);
	copy_python_string(room, code->name, object_word(room, layout->name));
	copy_python_string(room, code->file, object_word(room, layout->file));
	publish(&ticket);
	return true;
}

/* Mixes the start of a str or bytes object into room->id. Its contents begin at @start. */
static __noinline void mix_contents(struct pl_stack_room *room, u64 object, u32 start)
{
	u64 *words = room->page;

	/* The object may be the last thing in its mapping. */
	if (bpf_probe_read_user(words, MIXED_WORDS * sizeof(u64), (void *)object))
		bpf_probe_read_user(words, (-object % PL_STACK_PAGE) % (MIXED_WORDS * sizeof(u64)), (void *)object);

	u64 end = start + words[PL_PYTHON_LENGTH / sizeof(u64)], id = pl_mix(room->id, end, PL_ID_MULTIPLIER);

	/* Without branches: the sign of the difference clears each word that is not part of the contents. */
#pragma nounroll
	for (u64 at = PL_PYTHON_BYTES_DATA; at < MIXED_WORDS * sizeof(u64); at += sizeof(u64)) {
		s64 left = at - end;

		barrier_var(left);
		id = pl_mix(id, words[at / sizeof(u64)] & left >> 63, PL_ID_MULTIPLIER);
	}
	room->id = id;
}

/*
 * Sets room->id. The next code object often gets the address of one that was freed, and so do its members. Since 3.12
 * each has a number of its own. Before that, only its names and its lines tell them apart.
 */
static __always_inline bool identify_python_code(struct pl_stack_room *room, u64 code)
{
	const struct pl_python_layout *layout = &room->language.python;

	if (!read_object(room, code, layout->bytecode))
		return false;
	room->id = pl_mix(room->state.program, code, PL_ID_MULTIPLIER);
	room->id = pl_mix(room->id, object_word(room, layout->first_line), PL_ID_MULTIPLIER);
	if (layout->version) {
		room->id = pl_mix(room->id, object_word(room, layout->version), PL_ID_MULTIPLIER);
	} else {
		mix_contents(room, object_word(room, layout->line_table), PL_PYTHON_BYTES_DATA);
		mix_contents(room, object_word(room, layout->name), layout->ascii_text);
		mix_contents(room, object_word(room, layout->file), layout->ascii_text);
	}
	room->id |= 1;

	u32 slot = (room->id >> 32) % PL_PYTHON_KNOWN_CODES;
	u64 *known = bpf_map_lookup_elem(&python_codes, &slot);

	if (!known || (*known != room->id && !send_python_code(room)))
		return false;
	*known = room->id;
	return true;
}

static __always_inline void add_python_frame(struct pl_stack_room *room, u64 code, u64 position)
{
	u64 count = READ_ONCE(room->state.python_count);

	room->state.python[count % PL_MAX_PYTHON_FRAMES] = (struct pl_python_frame){ code, position };
	room->state.python_count = count + 1;
}

/* The walk is whole if it ends with room->frame as 0. */
static long walk_python_frame(u32 index, struct pl_stack_room **holder)
{
	struct pl_stack_room *room = *holder;
	const struct pl_python_layout *layout = &room->language.python;

	if (!room->frame || room->state.python_count + 2 > PL_MAX_PYTHON_FRAMES ||
	    !read_object(room, room->frame, layout->entry_byte + 1))
		return 1;

	u64 code = object_word(room, layout->frame_code) & ~(u64)REFERENCE_FLAGS;

	room->is_entry = room->object[layout->entry_byte % PL_PYTHON_OBJECT_ROOM] >= layout->entry_value;
	room->previous = object_word(room, layout->frame_previous);
	room->position = object_word(room, layout->frame_instruction) - code;
	if (!READ_ONCE(room->is_entry) || layout->entry_runs_code) {
		if (!identify_python_code(room, code))
			return 1;
		add_python_frame(room, room->id, room->position);
	}
	/* An entry frame that runs no code is a variable of the interpreter's C function, and so is a _PyCFrame. */
	if (READ_ONCE(room->is_entry)) {
		/* One that is still being linked can lead to itself. */
		if (room->frame == room->last_entry)
			return 1;
		room->last_entry = room->frame;
		add_python_frame(room, 0, layout->entry_runs_code ? room->c_frame : room->frame);
		if (layout->entry_runs_code)
			room->c_frame = read_user_word(room->c_frame + layout->c_frame_previous);
	}
	room->frame = room->previous;
	return 0;
}

/* After read_user_state(). The thread that holds the GIL is not the current one in a system call, so this searches. */
ROUTINE void read_python_frames(struct pl_callchain *stack, struct pl_stack_room *room)
{
	u32 slot = current_tid() % PL_PYTHON_KNOWN_THREADS;
	u64 *remembered = room->language.python_runtime ? bpf_map_lookup_elem(&python_threads, &slot) : NULL;

	if (!remembered)
		return;
	room->frame = room->last_entry = 0;
	room->thread = *remembered;
	if (!room->thread || !try_thread_state(room)) {
		room->thread = 0;
		room->interpreter =
			read_user_word(room->language.python_runtime + room->language.python.first_interpreter);
		bpf_loop(MAX_PYTHON_THREADS, search_thread_states, &room, 0);
		*remembered = room->thread;
	}
	bpf_loop(PL_MAX_PYTHON_FRAMES, walk_python_frame, &room, 0);
	if (!room->frame)
		return;
	/* Short of the limit, a sample has caught the interpreter while it was linking a frame, or the ring is full. */
	if (room->state.python_count + 2 > PL_MAX_PYTHON_FRAMES)
		room->state.flags |= PL_USER_PYTHON_CUT;
	else
		room->state.python_count = 0;
}
