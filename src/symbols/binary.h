/*
 * An ELF file together with its separate debug file. Addresses are the ones it was linked at. Only regular files are
 * ever opened, so a path from a recording cannot block or touch a device; nothing is executed.
 */
#pragma once

#include <elfutils/libdw.h>
#include <sys/types.h>

#include "base/error.h"
#include "symbols/build_id.h"
#include "symbols/table.h"

struct pl_binary;
struct pl_go_table;
struct pl_source_place;

/* Opens @path as process @pid sees it, inside its mount namespace. With @pid 0, as this process does. */
struct pl_binary *pl_binary_open(const char *path, pid_t pid, GError **error);
/* The same for a file that is reached through @stand_in, such as a copy of it or a link under /proc. */
struct pl_binary *pl_binary_open_through(const char *stand_in, const char *path, pid_t pid, GError **error);
/*
 * The same for what a user types: a path; a library ("libc", "libssl.so.3", "c"), preferably the one that @pid has
 * loaded; or a program on PATH.
 */
struct pl_binary *pl_binary_find(const char *name, pid_t pid, GError **error);
/* Another handle on the same file, or NULL. */
struct pl_binary *pl_binary_reopen(const struct pl_binary *binary);
/* The running kernel's vDSO, or NULL. */
struct pl_binary *pl_binary_open_vdso(void);
/* The running kernel's vmlinux with debug information, from the places where distributions put it. */
struct pl_binary *pl_binary_open_vmlinux(GError **error);
void pl_binary_free(struct pl_binary *binary);

/* For messages: the path as its process sees it. */
const char *pl_binary_path(const struct pl_binary *binary);
/* The open file, which "/proc/self/fd/N" names whatever has happened to its path; -1 for the vDSO. */
int pl_binary_fd(const struct pl_binary *binary);
Elf *pl_binary_elf(const struct pl_binary *binary);
const struct pl_build_id *pl_binary_build_id(const struct pl_binary *binary);
/* Whether its code is for this machine's architecture and word size. */
bool pl_binary_is_native(const struct pl_binary *binary);
bool pl_binary_is_go(const struct pl_binary *binary);

/* Read at the first call. Never NULL, but empty for a stripped file. */
struct pl_symbol_table *pl_binary_symbols(struct pl_binary *binary);
/* Where the thread-local variable @name is in the file's block of those. */
bool pl_binary_thread_variable(struct pl_binary *binary, const char *name, u64 *offset);
/* NULL when there is no debug information. */
Dwarf *pl_binary_dwarf(struct pl_binary *binary);
/* The rule for finding the caller of the code at @address, or NULL. It is valid until the next call. */
Dwarf_Frame *pl_binary_frame(struct pl_binary *binary, u64 address);
/* NULL unless it is Go's. */
const struct pl_go_table *pl_binary_go_table(struct pl_binary *binary);
/* As pl_lines_at(). */
const struct pl_source_place *pl_binary_lines_at(struct pl_binary *binary, u64 address);

enum pl_binary_part {
	PL_BINARY_SYMBOLS = 1,
	PL_BINARY_FRAMES = 2, /* the rules for unwinding */
	PL_BINARY_LINES = 4,
	PL_BINARY_FROM_SERVERS = 8, /* a debug file may be fetched for those */
};

/* Reads the @parts, and closes the files: nothing else can be read then. */
void pl_binary_detach(struct pl_binary *binary, u32 parts);

bool pl_binary_has_code_at(const struct pl_binary *binary, u64 address);
/* What the file holds from @address to the end of its segment, which is *@size bytes; or NULL. */
const u8 *pl_binary_bytes_at(struct pl_binary *binary, u64 address, size_t *size);
/* Between addresses and file offsets. False when no loaded segment holds the place. */
bool pl_binary_offset_of(const struct pl_binary *binary, u64 address, u64 *offset);
bool pl_binary_address_of(const struct pl_binary *binary, u64 offset, u64 *address);

typedef struct pl_binary pl_binary;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_binary, pl_binary_free)
