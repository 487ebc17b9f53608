/* What the files behind show.h share: the state of one call's decoding, and a writer that is either text or JSON. */
#pragma once

#include "systrace/details.h"
#include "systrace/parts.h"
#include "systrace/show.h"

struct pl_decoder {
	struct pl_buffer *out;
	bool as_json;
	bool needs_comma;
	bool in_fields;	  /* of JSON, whose members keep their types whatever more is known */
	bool is_answered; /* the bytes at hand were read after the call had succeeded */
	bool is_narrow;	  /* the ABI's long has 32 bits */
	enum pl_abi abi;
	const struct pl_traced_call *call;
	unsigned int slot; /* the one being shown */
	/* A bit for each slot. */
	u8 present;
	u8 from_exit;
	u8 cut;
	u8 unreadable;
	u8 has_more; /* than the fields of JSON show */
	/* The last part of each slot that is present, and the one that it replaced. */
	struct pl_part *parts;
	struct pl_part *earlier_parts;
	struct pl_trace_netlink netlink; /* if its slot is present */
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
void pl_put_mode(struct pl_buffer *out, u64 mode);
void pl_write_mode(struct pl_decoder *decoder, u64 mode);
void pl_write_pointer(struct pl_decoder *decoder, u64 address);
void pl_write_constants(struct pl_decoder *decoder, const struct pl_constants *constants, u64 value);
void pl_write_signal(struct pl_decoder *decoder, s32 signal);
void pl_write_string(struct pl_decoder *decoder, const void *bytes, size_t size);
/* The bytes of @part as a string, with its marks. */
void pl_write_captured(struct pl_decoder *decoder, const struct pl_part *part);
void pl_write_unreadable(struct pl_decoder *decoder);
/* In text, says that a struct or a list has more. */
void pl_write_ellipsis(struct pl_decoder *decoder);
/* Closes a list with the marks of the part that held it. */
void pl_write_end_of_list(struct pl_decoder *decoder, u8 flags);

/* A long or a pointer of the call's ABI. */
static inline u64 pl_take_word(const struct pl_decoder *decoder, struct pl_cursor *bytes)
{
	return decoder->is_narrow ? pl_take_u32(bytes) : pl_take_u64(bytes);
}

/* False within the fields of JSON. The argument is then shown once more, under "decoded". */
static inline bool pl_may_decode_more(struct pl_decoder *decoder)
{
	if (decoder->in_fields)
		decoder->has_more |= 1 << decoder->slot;
	return !decoder->in_fields;
}

/* arguments.c: the slot at hand, by its kind alone or by all that is known. */
bool pl_has_field(const struct pl_decoder *decoder, enum pl_arg_kind kind);
void pl_write_field(struct pl_decoder *decoder, enum pl_arg_kind kind);
/* The form that says more of the slot than its kind, or NULL. @detail may be NULL. */
const struct pl_form *pl_form_of_slot(const struct pl_decoder *decoder, enum pl_arg_kind kind,
				      const struct pl_detail *detail);
void pl_write_decoded(struct pl_decoder *decoder, const struct pl_form *form, const struct pl_detail *detail);
/* Whether the call changed the memory, and if so, what it was given. */
bool pl_has_changed(const struct pl_decoder *decoder, const struct pl_detail *detail);
void pl_write_given(struct pl_decoder *decoder, const struct pl_form *form, const struct pl_detail *detail);

/* memory.c: an argument that points to memory, whose part is present. */
void pl_write_memory(struct pl_decoder *decoder, enum pl_arg_kind kind);
/* The same for an argv, as pl_show_command_line() gives it. */
void pl_put_command_line(struct pl_decoder *decoder);
/* Writes that the part could not be read at all, if so. */
bool pl_write_if_unreadable(struct pl_decoder *decoder);
/* forms.c. The first is for what is no number. An IP address must be whole, and the rest may be cut short. */
void pl_write_form(struct pl_decoder *decoder, const struct pl_form *form, struct pl_part part);
void pl_write_number(struct pl_decoder *decoder, const struct pl_form *form, u64 value);
void pl_write_member(struct pl_decoder *decoder, const char *key, const struct pl_form *form, u64 value);
/* Those that are set among the first @count. */
void pl_write_bits(struct pl_decoder *decoder, struct pl_part part, u64 count);
/* directories.c */
void pl_write_directory_entries(struct pl_decoder *decoder, struct pl_part part, bool is_64);
/* messages.c */
void pl_write_vectors(struct pl_decoder *decoder, struct pl_part part);
void pl_write_message(struct pl_decoder *decoder, struct pl_part part);
void pl_write_messages(struct pl_decoder *decoder, struct pl_part part);
/* netlink.c: the bytes of a buffer, which are messages if they start what goes through a netlink socket. */
void pl_write_payload(struct pl_decoder *decoder, struct pl_part part, bool is_start);
/* address.c */
void pl_write_socket_address(struct pl_decoder *decoder, struct pl_part part);
void pl_write_ip_address(struct pl_decoder *decoder, const void *address, bool is_ipv6);
void pl_write_hardware_address(struct pl_decoder *decoder, struct pl_cursor bytes);
/* The member "path" or "abstract", or nothing. */
void pl_write_unix_name(struct pl_decoder *decoder, struct pl_cursor bytes);
/* descriptor.c: the path in @part, as untrusted bytes. */
void pl_put_descriptor_path(struct pl_buffer *out, const struct pl_part *part, bool as_json);
/* sockets.c: whether a descriptor's @part describes a socket, and that socket. */
bool pl_is_socket(const struct pl_part *part);
void pl_write_socket(struct pl_decoder *decoder, const struct pl_part *part);
/* signals.c */
void pl_write_wait_status(struct pl_decoder *decoder, u32 status);
void pl_write_signal_set(struct pl_decoder *decoder, u64 set);
void pl_write_signal_info(struct pl_decoder *decoder, struct pl_cursor bytes);
