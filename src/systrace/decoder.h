/* What the files behind show.h share: the state of one call's decoding, and a writer that is either text or JSON. */
#pragma once

#include "syscall/constants.h"
#include "systrace/parts.h"
#include "systrace/show.h"

struct pl_decoder {
	struct pl_buffer *out;
	bool as_json;
	bool needs_comma;
	enum pl_abi abi;
	const struct pl_traced_call *call;
	unsigned int slot; /* the one being shown */
	/* A bit for each slot. */
	u8 present;
	u8 from_exit;
	u8 cut;
	u8 unreadable;
	/* The last part of each slot that is present, and the one that it replaced. */
	struct pl_part *parts;
	struct pl_part *earlier_parts;
};

/* writer.c. Inside a struct, a value follows pl_write_key(); inside a list, pl_write_next(). */
void pl_write_open(struct pl_decoder *decoder, char bracket);
void pl_write_close(struct pl_decoder *decoder, char bracket);
void pl_write_next(struct pl_decoder *decoder);
/* Returns the buffer, for a decimal number, which is the same in both forms. */
struct pl_buffer *pl_write_key(struct pl_decoder *decoder, const char *name);
/* Goes on each side of trusted text that is a string in JSON, and bare otherwise. */
void pl_write_quote(struct pl_decoder *decoder);
void pl_write_word(struct pl_decoder *decoder, const char *word);
void pl_write_hex(struct pl_decoder *decoder, u64 value);
void pl_write_pointer(struct pl_decoder *decoder, u64 address);
void pl_write_constants(struct pl_decoder *decoder, const struct pl_constants *constants, u64 value);
void pl_write_signal(struct pl_decoder *decoder, s32 signal);
void pl_write_string(struct pl_decoder *decoder, const void *bytes, size_t size);
/* The bytes of @part as a string, with its marks. */
void pl_write_captured(struct pl_decoder *decoder, const struct pl_part *part);
void pl_write_unreadable(struct pl_decoder *decoder);
/* Closes a list with the marks of the part that held it. */
void pl_write_end_of_list(struct pl_decoder *decoder, u8 flags);

/* A long or a pointer of the call's ABI. */
static inline u64 pl_take_word(const struct pl_decoder *decoder, struct pl_cursor *bytes)
{
	return pl_abi_word_size(decoder->abi) == 8 ? pl_take_u64(bytes) : pl_take_u32(bytes);
}

/* memory.c: an argument that points to memory, whose part is present. */
void pl_write_memory(struct pl_decoder *decoder, enum pl_arg_kind kind);
/* The same for an argv, as pl_show_command_line() gives it. */
void pl_put_command_line(struct pl_decoder *decoder);
/* address.c */
void pl_write_socket_address(struct pl_decoder *decoder, struct pl_cursor bytes);
/* descriptor.c: the path in @part, as untrusted bytes. */
void pl_put_descriptor_path(struct pl_buffer *out, const struct pl_part *part, bool as_json);
/* signals.c */
void pl_write_wait_status(struct pl_decoder *decoder, u32 status);
void pl_write_signal_set(struct pl_decoder *decoder, u64 set);
