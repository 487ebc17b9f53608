/*
 * Type trees: the one description of data that every decoder and sink walks. They come from BTF or from a tracepoint
 * format. Typedefs and qualifiers are resolved away, and a tree is finite: a pointer is just an integer.
 */
#pragma once

#include "base/error.h"

struct btf;

/* Limits on a tree, so that a hostile file cannot make a small record take long to print. */
#define PL_MAX_TYPE_DEPTH 32
#define PL_MAX_TYPE_SIZE (16 * 1024 * 1024)
#define PL_MAX_TYPE_VALUES (1024 * 1024) /* every member and element counted */

/* Recordings hold the values of these two enums. */
enum pl_type_kind {
	PL_TYPE_INT, /* 1, 2, 4, 8 or 16 bytes */
	PL_TYPE_BOOL,
	PL_TYPE_ENUM,
	PL_TYPE_FLOAT,
	PL_TYPE_CHARS, /* a char array: text up to the first NUL, if it has one */
	PL_TYPE_ARRAY,
	PL_TYPE_STRUCT,
	PL_TYPE_UNION,
	/* These two are a u32, (length << 16 | offset), that points into the raw record: a tracepoint's __data_loc. */
	PL_TYPE_STRING,
	PL_TYPE_SEQUENCE,
};

/* How people read a value. A script asks for one with a typedef named "pl_as_" and the name in lower case. */
enum pl_hint {
	PL_HINT_NONE,
	PL_HINT_HEX,
	PL_HINT_POINTER,
	PL_HINT_ERRNO,
	PL_HINT_IPV4, /* in network order, as are the next two */
	PL_HINT_IPV6,
	PL_HINT_PORT,
	PL_HINT_SYMBOL,	  /* a kernel address, or one in the event's process */
	PL_HINT_DURATION, /* nanoseconds */
	PL_HINT_SIZE,	  /* bytes */
	PL_HINT_STACK,	  /* the id of a stack: see model/map_rows.h */
	PL_HINT_STRING,	  /* on CHARS: declared with STRING(), so an event stores it as a PL_TYPE_STRING */
	PL_HINT_BYTES,	  /* on STRUCT: declared with BYTES(), so an event stores it as a PL_TYPE_SEQUENCE */
	PL_HINT_SYSCALL,  /* a native call's number, or PL_SYSCALL_32_BIT and a number of the 32-bit ABI */
	PL_HINT_IP,	  /* as IPV6, but ::ffff:a.b.c.d reads as the IPv4 address */
	PL_HINT_OPTIONAL, /* on STRUCT: see model/optional.h */
	/* Only terms, or what probelet finds in a libbpf program, give the rest. */
	PL_HINT_STACK_NUMBER, /* as STACK, but it reads as the number, and the frames stand beside it */
	PL_HINT_POWERS,	      /* on ARRAY: counts of 0 to 1, 2 to 3, 4 to 7 and so on */
	PL_HINT_FOUND_POWERS, /* the same in text. No term has asked for it, so JSON keeps the list of counts */
	PL_HINT_STEPS,	      /* on ARRAY: counts of 0, 1, 2 and so on */
	PL_HINT_STRINGS,      /* on CHARS: texts that each end with a NUL, up to an empty rest */
	PL_HINT_PADDED_IP,    /* as IP, and four bytes with only zeros after them are IPv4 too */
	PL_HINT_PAYLOAD,      /* on an event's member with no name: the bytes from which its fields were inferred */
	PL_HINT_COUNT,
};

#define PL_SYSCALL_32_BIT (1U << 31)

struct pl_member {
	const char *name; /* "" for an anonymous struct or union */
	const struct pl_type *type;
	u32 bit_offset;
	u32 bit_size; /* 0 unless it is a bitfield */
};

struct pl_enumerator {
	const char *name;
	s64 value;
};

struct pl_type {
	enum pl_type_kind kind;
	enum pl_hint hint;
	const char *name; /* as C spells it; may be "" */
	u32 size;
	bool is_signed;
	bool is_relative; /* STRING, SEQUENCE: the offset counts from the end of this field (__rel_loc) */
	u32 count;	  /* of elements, members or enumerators */
	const struct pl_type *element;
	const struct pl_member *members;
	const struct pl_enumerator *enumerators;
};

/* Owns types, and their members and names. */
struct pl_types;

struct pl_types *pl_types_new(void);
void pl_types_free(struct pl_types *types);
/* Zeroed memory and a copied string that live as long as @types. */
void *pl_types_alloc(struct pl_types *types, size_t size);
const char *pl_types_strdup(struct pl_types *types, const char *text);

/* The hint of an array's element typedef, such as STRING()'s "pl_as_string", moves to the array. */
const struct pl_type *pl_type_from_btf(struct pl_types *types, const struct btf *btf, u32 id, GError **error);

static inline bool pl_type_is_compound(const struct pl_type *type)
{
	return type->kind == PL_TYPE_STRUCT || type->kind == PL_TYPE_UNION;
}

static inline bool pl_hint_is_long_address(enum pl_hint hint)
{
	return hint == PL_HINT_IPV6 || hint == PL_HINT_IP;
}

static inline bool pl_hint_is_stack(enum pl_hint hint)
{
	return hint == PL_HINT_STACK || hint == PL_HINT_STACK_NUMBER;
}

/* Whether pl_value_int() reads it. */
static inline bool pl_type_is_integer(const struct pl_type *type)
{
	return type->kind == PL_TYPE_INT || type->kind == PL_TYPE_BOOL || type->kind == PL_TYPE_ENUM;
}

/* Walks the named members of a struct or union. As in C, those of an anonymous member stand in its place. */
struct pl_members {
	struct pl_member member; /* the current one; its offset counts from the start of the outermost type */
	unsigned int depth;
	struct {
		const struct pl_type *type;
		u32 next;
		u32 bit_offset;
	} levels[PL_MAX_TYPE_DEPTH];
};

static inline void pl_members_start(struct pl_members *walk, const struct pl_type *type)
{
	walk->depth = 1;
	walk->levels[0] = (typeof(walk->levels[0])){ .type = type };
}

bool pl_members_next(struct pl_members *walk);

/* Whether it is a value that may be missing: a struct of one byte for its state, and the value. */
static inline bool pl_type_is_optional(const struct pl_type *type)
{
	return type->hint == PL_HINT_OPTIONAL && type->kind == PL_TYPE_STRUCT && type->count == 2 &&
	       type->members[0].type->kind == PL_TYPE_ENUM && type->members[0].type->size == 1 &&
	       !type->members[0].bit_size;
}

/* In the paths of the next two, an optional stands for its value. */

/* Gets a part that is neither struct, union nor array, named by its path: "a", "a.b", "a[2].c". False stops. */
typedef bool (*pl_leaf_fn)(void *data, const struct pl_member *leaf);
/* With @whole_arrays, an array of numbers is one leaf. Returns false when @visit stopped it. Not for each event. */
bool pl_type_walk_leaves(const struct pl_type *type, bool whole_arrays, pl_leaf_fn visit, void *data);
/* Finds any part of @type by such a path. @found->name is then @path. */
bool pl_type_find(const struct pl_type *type, const char *path, struct pl_member *found);
