/*
 * Forms say how a value is laid out in each ABI and how it is shown: a number, a set of flags, a struct, a list. A
 * detail gives a form to an argument, or to what it points to. Both are data, in forms/, and do not depend on the
 * machine that reads them.
 */
#pragma once

#include "arch/arch.h"
#include "syscall/kinds.h"

struct pl_constants;

enum pl_form_kind {
	/* Numbers. The first two show the name of a value that their constants have. */
	PL_FORM_SIGNED,
	PL_FORM_UNSIGNED,
	PL_FORM_HEX,
	PL_FORM_POINTER,
	PL_FORM_NAMES,
	PL_FORM_SIGNAL,
	PL_FORM_PORT,  /* in network order */
	PL_FORM_ERRNO, /* of either sign */
	PL_FORM_MODE,
	PL_FORM_FILE_MODE, /* with the file's type */
	PL_FORM_DESCRIPTOR,

	PL_FORM_FIRST_COMPOUND,
	PL_FORM_PADDING = PL_FORM_FIRST_COMPOUND,
	PL_FORM_STRUCT,
	PL_FORM_BY_ABI,
	PL_FORM_LIST, /* its size counts elements */
	PL_FORM_TEXT, /* a field that may end early, with a NUL */
	PL_FORM_IPV4,
	PL_FORM_IPV6,
	PL_FORM_SOCKADDR,
	PL_FORM_HARDWARE_ADDRESS,
	PL_FORM_SIGINFO,

	/* These take all that was captured, and their size is the most. */
	PL_FORM_STRING,
	PL_FORM_STRINGS, /* end to end, each with its NUL */
	PL_FORM_BUFFER,	 /* up to the preview */
	PL_FORM_OPTION,	 /* an int, or else bytes */
	PL_FORM_BITS,	 /* shown as the positions of those that are set */
	PL_FORM_DIRENTS,
	PL_FORM_DIRENTS64,
	PL_FORM_MESSAGES,
};

struct pl_form_member {
	const char *name;
	const struct pl_form *form; /* NULL past the last member */
	bool is_minor;		    /* left out of text */
	bool is_answer;		    /* means nothing until the call has filled it in */
	u32 needs;		    /* means nothing unless the struct's first member has one of these bits */
};

struct pl_form {
	enum pl_form_kind kind;
	u16 sizes[2]; /* in a 64-bit ABI, and in a 32-bit one */
	union {
		const struct pl_constants *constants;
		const struct pl_form_member *members; /* with all padding but that at the end */
		const struct pl_form *element;
		const struct pl_form *const *by_abi;
	};
};

/* When the memory behind an argument is read. */
enum pl_moment {
	PL_AT_ENTRY = 1 << 0,
	PL_AT_SUCCESS = 1 << 1,
	PL_AT_POSITIVE = 1 << 2,  /* a result above 0 */
	PL_AT_INTERRUPT = 1 << 3, /* of a sleep that can be resumed */
};

/* How much of it there is. The count is the argument at @count_slot. */
enum pl_extent {
	PL_EXTENT_WHOLE,
	PL_EXTENT_COUNTED,  /* in elements, or in bytes for what is no list */
	PL_EXTENT_RETURNED, /* the same, and no more than the result says */
	PL_EXTENT_BITS,
	PL_EXTENT_POINTED, /* the count points to the room in bytes, and then to the length */
};

struct pl_detail {
	const struct pl_form *form; /* NULL leaves it to the argument's kind */
	u8 slot;		    /* in an operation's list of details, which ends with slot 0 */
	u8 moments;		    /* 0 when the form is that of the value itself */
	u8 extent;
	u8 count_slot;
	bool shows_change; /* as the call got it, and as it left it */
	bool is_operation; /* its constants have details for the later arguments */
	/* Unless @if_bits is 0, the call ignores the argument when the one at @if_slot has none of them. */
	u8 if_slot;
	u32 if_bits;
};

#define FORM(name, ...) extern const struct pl_form pl_form_##name;
#include "syscall/forms/all.def"
#undef FORM

/* By enum pl_arg_kind: the form of what such an argument points to, or NULL. */
extern const struct pl_form *const pl_arg_forms[PL_ARG_KIND_COUNT];

static inline const struct pl_form *pl_form_in(const struct pl_form *form, enum pl_abi abi)
{
	return form->kind == PL_FORM_BY_ABI ? form->by_abi[abi] : form;
}

/* In bytes. */
size_t pl_form_size(const struct pl_form *form, enum pl_abi abi);
