/*
 * What the runtime and the reader agree on for whole stacks. docs/architecture.md tells how the parts work together.
 *
 * A hit sends a copy of its user stack in records of their own, just before the event. In place of the user frames, the
 * event's call chain then ends with PL_CONTEXT_COPIED and the copy's cookie.
 */
#pragma once

/* Beside PL_STACK_USER: the user part is to be copied, and not walked by frame pointers. */
#define PL_STACK_COPIED 4
/* No context of the kernel's, but in their range. */
#define PL_CONTEXT_COPIED ((u64)-4000)

/* How such a call chain ends. */
struct pl_copy_entries {
	u64 context; /* PERF_CONTEXT_USER */
	u64 ip;
	u64 mark;   /* PL_CONTEXT_COPIED */
	u64 cookie; /* 0 if the copy found no room */
};

#define PL_COPY_ENTRIES (sizeof(struct pl_copy_entries) / sizeof(u64))

#define PL_STACK_PAGE 4096
#define PL_STACK_PIECE (48 * 1024)
#define PL_MAX_STACK_PIECES 6
#define PL_MAX_STACK_COPY ((PL_MAX_STACK_PIECES - 1) * PL_STACK_PIECE)
#define PL_MAX_PENDING_RETURNS 16
#define PL_MAX_PYTHON_FRAMES 512

/* These records never leave the reader. Each starts with struct pl_ring_sample_start and pl_ring_sample_origin. */
enum pl_stack_record {
	PL_RECORD_STACK_PIECE = 0x1000,
	PL_RECORD_PYTHON_CODE,
};

enum pl_user_flag {
	PL_USER_AT_ENTRY = 1,	/* of a function, so the return address is where the call left it */
	PL_USER_AT_RETURN = 2,	/* the same, and the stack is to start in the caller */
	PL_USER_PYTHON_CUT = 4, /* there are more frames than it has */
};

/* A return address that the kernel's return probe has replaced on the stack. */
struct pl_pending_return {
	u64 sp; /* at the function's entry */
	u64 address;
};

/* One without a @code marks where C code called the interpreter, which ran the frames before the mark. */
struct pl_python_frame {
	u64 code;     /* the id of a struct pl_python_code */
	u64 position; /* of the instruction, from the code object's start; in a mark, an address in that C frame */
};

struct pl_user_state {
	u64 registers[PL_MAX_USER_REGISTERS]; /* as struct pt_regs has them */
	u64 program;			      /* the same for as long as the process runs the same program */
	u64 root;			      /* the first key of this stack in the memo, if it is to get an id */
	u32 flags;
	u16 return_count, python_count;
	struct pl_pending_return returns[PL_MAX_PENDING_RETURNS];
	struct pl_python_frame python[PL_MAX_PYTHON_FRAMES]; /* only those in use are sent */
};

/* The state follows, if this is the copy's last piece, and then the bytes. A page that was not in memory is zeroes. */
struct pl_stack_piece_record {
	struct pl_ring_sample_start start;
	struct pl_ring_sample_origin origin;
	u64 cookie; /* the thread's id is its upper half */
	u64 address;
	u32 size, state_size;
};

/* Offsets into the structs of one version of CPython. */
struct pl_python_layout {
	u16 first_interpreter;			    /* _PyRuntimeState */
	u16 next_interpreter, first_thread;	    /* PyInterpreterState */
	u16 next_thread, pthread, tid, first_frame; /* PyThreadState */
	/* Up to 3.12, @first_frame leads to a _PyCFrame. */
	u16 has_c_frames, c_frame_current, c_frame_previous;
	u16 frame_code, frame_previous, frame_instruction; /* _PyInterpreterFrame */
	/* The first frame of a call from C has at least that value in that byte. Since 3.12 it runs no code. */
	u16 entry_byte, entry_value, entry_runs_code;
	u16 first_line, file, name, line_table, first_traceable, bytecode; /* PyCodeObject */
	u16 version;							   /* of a code object; 0 before 3.12 */
	u16 ascii_text, other_text;					   /* PyASCIIObject, PyCompactUnicodeObject */
};

/* These are the same in every version. */
#define PL_PYTHON_LENGTH 16
#define PL_PYTHON_STRING_STATE 32
#define PL_PYTHON_IS_ASCII(state) ((state) >> 6 & 1)
#define PL_PYTHON_CHARACTER_SIZE(state) ((state) >> 2 & 7)
#define PL_PYTHON_BYTES_DATA 32

#define PL_PYTHON_OBJECT_ROOM 256
#define PL_PYTHON_STRING_ROOM 1024
#define PL_PYTHON_MAX_LINE_TABLE (48 * 1024)
#define PL_PYTHON_KNOWN_CODES 65536
#define PL_PYTHON_KNOWN_THREADS 16384

/* A code object and three of its members, each as the whole object. One that was not in memory is zeroes. */
struct pl_python_code {
	struct pl_ring_sample_start start;
	struct pl_ring_sample_origin origin;
	u8 object[PL_PYTHON_OBJECT_ROOM];
	u8 name[PL_PYTHON_STRING_ROOM], file[PL_PYTHON_STRING_ROOM];
	u8 line_table[];
};

/* What the reader has found out about a process. */
struct pl_language {
	u64 python_runtime; /* the address of _PyRuntime, or 0 */
	struct pl_python_layout python;
	u16 is_go;
};

#define PL_MAX_LANGUAGE_PROCESSES 8192

/* A process's @epoch changes when it has unmapped code, because the same addresses may then be other functions. */
struct pl_code_size {
	u32 pid, epoch;
	u64 pages;
};

#define PL_CODE_SIZE_SLOTS 16384

/*
 * The memo tells which words of a stack the reader has looked at before, and which id it then gave the stack. It is a
 * decision tree in a hash table. An odd value is that id. Any other is a step: the place of the next word to look at,
 * which is mixed into the key. The reader overwrites entries as it needs to.
 */
#define PL_MEMO_BUCKETS (128 * 1024)
#define PL_MEMO_BUCKET_SIZE 8
#define PL_MAX_MEMO_STEPS 4096
#define PL_MEMO_BUCKET_OF(key) ((key) >> 32 & (PL_MEMO_BUCKETS - 1))

#define PL_MEMO_IS_ID 1
#define PL_STEP_IN_REGISTER                                                                                         \
	2		     /* the place is an index into the registers, and not a distance from the stack pointer \
			      */
#define PL_STEP_IS_POINTER 4 /* the word points into the stack */
#define PL_STEP_IS_SET 8
#define PL_STEP_PLACE_SHIFT 4

struct pl_memo_entry {
	u64 check; /* the key ^ @value, so that a half-written entry matches no key */
	u64 value;
};

/* Two unrelated odd numbers with well-mixed bits, one for each hash. */
#define PL_ID_MULTIPLIER 0x9e3779b97f4a7c15
#define PL_CHECK_MULTIPLIER 0xc2b2ae3d27d4eb4f

static inline __attribute__((always_inline)) u64 pl_mix(u64 hash, u64 word, u64 odd)
{
	hash = (hash ^ word) * odd;
	return hash ^ hash >> 29;
}

/* Pointers count from the stack pointer, so that all threads of a process share their keys. */
static inline __attribute__((always_inline)) u64 pl_memo_next_key(u64 key, u64 step, u64 word, u64 sp)
{
	return pl_mix(key, step & PL_STEP_IS_POINTER && word ? word - sp : word, PL_ID_MULTIPLIER);
}

struct pl_stack_range {
	u64 start, end;
};

/*
 * Scratch memory. The loops keep their variables here, where they take no stack and the verifier does not track them.
 */
struct pl_stack_room {
	struct pl_user_state state;
	u64 ids, ip, sp, thread_pointer, cookie;
	u64 time, size, state_size;	 /* of the record that is being sent */
	struct pl_stack_range ranges[2]; /* what is left to copy */
	struct pl_language language;
	u64 hash, id;
	/* Each loop has its own. */
	union {
		u64 pending_return, copied, go_frame, table_size, range_start;
	};
	u64 go_top;
	u64 interpreter, thread, frame, c_frame, previous, position, is_entry, last_entry;
	u8 object[PL_PYTHON_OBJECT_ROOM + sizeof(u64)];
	u64 code_start, code_end, heap_start, heap_end;
	u64 page_address;
	u64 page[PL_STACK_PAGE / sizeof(u64)];
};
