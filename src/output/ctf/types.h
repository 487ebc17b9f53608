/*
 * How a type tree looks in CTF: its declaration in the metadata, and the bytes of its values, which must agree.
 * Every field starts on a byte. A bitfield widens to its type, a union becomes a struct of all its members, and an
 * integer of 128 bits, which no reader takes, becomes its decimal digits.
 */
#pragma once

#include "base/buffer.h"
#include "model/value.h"

/*
 * Babeltrace 1 fails on an enum's value that has no name. So the values are written first, and the declaration then
 * names the ones that were met by their numbers.
 */
struct pl_ctf_types {
	GHashTable *unnamed; /* an ENUM type to a set of u64; starts as NULL */
};

void pl_ctf_types_clear(struct pl_ctf_types *types);

void pl_ctf_put_string(struct pl_buffer *out, const char *text, size_t length);
void pl_ctf_put_value(struct pl_ctf_types *types, struct pl_buffer *out, const struct pl_value *value);

/* The inside of one struct in the metadata. */
struct pl_ctf_scope {
	const struct pl_ctf_types *types;
	struct pl_buffer *out;
	unsigned int indent;
	/*
	 * For the kernel's fields, which perf shows in hex when they are unsigned longs. It also lets readers drop
	 * their leading underscore; any other such name gets a second one.
	 */
	bool as_perf;
	GHashTable *names; /* starts as NULL */
};

void pl_ctf_scope_clear(struct pl_ctf_scope *scope);

typedef struct pl_ctf_scope pl_ctf_scope;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_ctf_scope, pl_ctf_scope_clear)

/* These take any name, and make it legal and unique in the scope. */
void pl_ctf_declare(struct pl_ctf_scope *scope, const char *name, const struct pl_type *type);
void pl_ctf_declare_members(struct pl_ctf_scope *scope, const struct pl_type *type);
/* A u32 called @count_name, and that many elements. */
void pl_ctf_declare_sequence(struct pl_ctf_scope *scope, const char *count_name, const char *name,
			     const struct pl_type *element);
/* Any text as a quoted string of the metadata's language. */
void pl_ctf_put_literal(struct pl_buffer *out, const char *text);
