/*
 * A type as the traced program has it, from DWARF or from the kernel's BTF. Unlike those of model/type.h, these form a
 * graph: a pointer has a target, which is read only when it is asked for. Typedefs and qualifiers are resolved away.
 */
#pragma once

#include <elfutils/libdw.h>

#include "model/type.h"

enum pl_source_kind {
	PL_SOURCE_OPAQUE, /* void, a function, a struct that is only declared, or what a probe cannot show */
	PL_SOURCE_NUMBER, /* an integer, a bool, an enum or a float */
	PL_SOURCE_POINTER,
	PL_SOURCE_ARRAY,
	PL_SOURCE_STRUCT,
	PL_SOURCE_UNION,
	PL_SOURCE_VARIANTS, /* Rust's enum with data: each member is a variant, of which a tag chooses one */
};

/* What a struct of a language's own library stands for. */
enum pl_view_kind {
	PL_VIEW_NONE,
	PL_VIEW_TEXT,	  /* std::string, &str, Go's string */
	PL_VIEW_SEQUENCE, /* a vector or a slice */
	PL_VIEW_POINTER,  /* unique_ptr, shared_ptr */
};

struct pl_view {
	enum pl_view_kind kind;
	u32 data_offset, count_offset;
	bool count_is_end;		/* the count is the address after the last element */
	struct pl_source_type *pointer; /* whose target is the element; for Rust's Vec, NULL */
	struct pl_source_type *element; /* only for that */
};

struct pl_source_member {
	const char *name; /* "" for an anonymous union. Base classes and anonymous structs are dissolved */
	struct pl_source_type *type;
	u64 bit_offset;
	u32 bit_size; /* 0 unless it is a bitfield */
	bool has_tag; /* of a variant. One without is chosen when no other is */
	u64 tag;
};

struct pl_source_type {
	enum pl_source_kind kind;
	const char *name; /* may be "" */
	u64 size;
	const struct pl_type *number; /* NUMBER: how an event holds it */
	bool is_char;		      /* NUMBER: the one that text is made of */
	bool is_reference;	      /* POINTER: of C++ or Rust, so it points to exactly one value */
	bool has_identity;	      /* a C++ class that cannot be copied bit by bit, which decides how it is passed */
	u64 count;		      /* of elements or members */
	struct pl_source_member *members;
	u32 tag_offset, tag_size; /* VARIANTS */
	struct pl_view view;

	/* Private. */
	struct pl_source_types *owner;
	struct pl_source_type *target; /* or element */
	Dwarf_Die die;
	u32 btf_id;
};

/* The types of one file, or of the kernel or one module. */
struct pl_source_types {
	struct pl_types *memory;
	Dwarf *dwarf;
	const struct btf *btf;
	struct pl_source_type nothing; /* void */
	/* Private. */
	GHashTable *known;	 /* by a DIE's address, or a BTF id */
	GHashTable *definitions; /* see dwarf_definitions.h */
	u32 depth;
};

/* Give @dwarf or @btf. Both are borrowed, and so is @memory, in which the types are made. */
struct pl_source_types *pl_source_types_new(struct pl_types *memory, Dwarf *dwarf, const struct btf *btf);
void pl_source_types_free(struct pl_source_types *types);

typedef struct pl_source_types pl_source_types;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_source_types, pl_source_types_free)

/* These never give NULL. */
/* The type that @die, such as a variable or a function, has or returns. */
struct pl_source_type *pl_source_type_of(struct pl_source_types *types, Dwarf_Die *die);
/* The type that @die is. */
struct pl_source_type *pl_source_type_from_die(struct pl_source_types *types, Dwarf_Die *die);
struct pl_source_type *pl_source_type_of_btf(struct pl_source_types *types, u32 id);
/* What a pointer points to, or the element of an array or of a view. */
struct pl_source_type *pl_source_target(struct pl_source_type *type);
/* An integer that has no description, such as a register. */
struct pl_source_type *pl_source_integer(struct pl_source_types *types, u32 size, bool is_signed, enum pl_hint hint);

/* For the two readers. A new type is opaque until they fill it in. */
struct pl_source_type *pl_source_type_new(struct pl_source_types *types, const char *name, u64 size);
/* Makes @type a number. False, with nothing changed, if no event can hold one of its size. */
bool pl_source_set_number(struct pl_source_type *type, struct pl_type number);
/* Takes @members, an array of struct pl_source_member. */
void pl_source_set_members(struct pl_source_type *type, GArray *members);
struct pl_source_type *pl_source_array(struct pl_source_types *types, struct pl_source_type *element, u64 count);

static inline bool pl_source_is_float(const struct pl_source_type *type)
{
	return type->kind == PL_SOURCE_NUMBER && type->number->kind == PL_TYPE_FLOAT;
}

static inline bool pl_source_has_members(const struct pl_source_type *type)
{
	return type->kind == PL_SOURCE_STRUCT || type->kind == PL_SOURCE_UNION || type->kind == PL_SOURCE_VARIANTS;
}
