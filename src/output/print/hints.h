/* Values as people read them, by their display hints. */
#pragma once

#include "output/print/printer.h"

/* Prints @value as its hint says. Returns false, with nothing printed, when it has no hint that fits it. */
bool pl_print_hinted(struct pl_printer *printer, const struct pl_value *value);
bool pl_print_json_hinted(struct pl_printer *printer, const struct pl_value *value);

/* Prints what @printer->aside has collected, and frees it: as lines of text, or as the member "stacks". */
void pl_print_stacks_aside(struct pl_printer *printer, const struct pl_syntax *syntax);

/* 750ns, 1.5us, 20.1ms, 3s */
void pl_put_duration(struct pl_buffer *out, u64 nanoseconds);
/* 512B, 4KiB, 1.5MiB */
void pl_put_size(struct pl_buffer *out, u64 bytes);
/* Either of those by @unit, or without one the plain number. */
void pl_put_quantity(struct pl_buffer *out, __int128 number, enum pl_hint unit);

/* The length of the text in an untyped payload: printable bytes, then NULs to the end. 0 for anything else. */
size_t pl_payload_text_length(const u8 *raw, size_t size);
