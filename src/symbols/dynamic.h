/* What the dynamic loader sees of a file: the libraries that it needs, and what it imports and exports. */
#pragma once

#include "symbols/binary.h"

/* The texts of the dynamic section's entries with @tag, such as DT_NEEDED. They live as long as the binary. */
GPtrArray *pl_dynamic_texts(const struct pl_binary *binary, s64 tag);
/* The value of its first entry with @tag, or 0. */
u64 pl_dynamic_value(const struct pl_binary *binary, s64 tag);

/* A function that is reached through the loader. */
struct pl_linked_function {
	const char *name; /* NULL if it has none */
	u64 address;	  /* 0 unless this file defines it, and it is no IFUNC */
	bool is_indirect; /* an IFUNC of this file */
};

/* Among what the file exports or imports. */
bool pl_dynamic_find(const struct pl_binary *binary, const char *name, struct pl_linked_function *function);
/* The address and the @size of the exported function or variable @name, or 0. */
u64 pl_dynamic_find_defined(const struct pl_binary *binary, const char *name, u64 *size);
/* The address of the exported symbol @name in that @version, or 0. */
u64 pl_dynamic_find_version(const struct pl_binary *binary, const char *name, const char *version);
/* What the loader puts into the global offset table at the address @slot. False if it is no such slot. */
bool pl_dynamic_find_slot(const struct pl_binary *binary, u64 slot, struct pl_linked_function *function);
/* Whether @address is in a stub of the procedure linkage table. */
bool pl_dynamic_is_stub(const struct pl_binary *binary, u64 address);
/* The u64 addresses that the loader calls at the start and at the end, as far as they need no relocation. */
GArray *pl_dynamic_initializers(const struct pl_binary *binary);

/* Whether the file is a program, and not a library. */
bool pl_binary_is_program(const struct pl_binary *binary);
/* Whether it is the C library, its mathematics or its loader. */
bool pl_binary_is_c_library(const struct pl_binary *binary);
