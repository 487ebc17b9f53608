/*
 * A filter bound to one event: names have become places, values numbers or patterns, and what the event alone decides
 * is folded away. A constant is therefore only ever a whole tree. Trees share nodes by reference count.
 */
#pragma once

#include "base/glob.h"
#include "filter/terms.h"
#include "spec/filter.h"

enum pl_predicate_kind {
	PL_PREDICATE_FALSE,
	PL_PREDICATE_TRUE,
	PL_PREDICATE_AND,
	PL_PREDICATE_OR,
	PL_PREDICATE_NOT,
	PL_PREDICATE_NUMBER, /* false when the raw record ends before the number does */
	PL_PREDICATE_TEXT,
};

enum pl_datum_kind {
	PL_DATUM_TERM,
	PL_DATUM_RAW,
	/* The rest are text. */
	PL_DATUM_COMM,
	PL_DATUM_CGROUP_PATH,
	PL_DATUM_SYMBOL, /* of the ip */
	PL_DATUM_FILE,
};

/* What a comparison looks at. */
struct pl_datum {
	enum pl_datum_kind kind;
	const struct pl_sample_term *term;
	bool is_unrecorded;	/* TERM: only a BPF program can know it */
	struct pl_member field; /* RAW */
};

struct pl_predicate {
	enum pl_predicate_kind kind;
	GPtrArray *children;

	const struct pl_expr *source;
	struct pl_datum datum;
	enum pl_operator op; /* NUMBER: from PL_OP_EQ to PL_OP_ANY_BIT */
	u64 number;
	struct pl_glob *glob;
};

void pl_predicate_unref(struct pl_predicate *test);
typedef struct pl_predicate pl_predicate;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_predicate, pl_predicate_unref)

static inline struct pl_predicate *pl_predicate_ref(struct pl_predicate *test)
{
	return g_rc_box_acquire(test);
}

/* These take over the tests and the glob that they are given. */
struct pl_predicate *pl_predicate_constant(bool value);
struct pl_predicate *pl_predicate_number(const struct pl_expr *source, const struct pl_datum *datum,
					 enum pl_operator op, u64 number);
struct pl_predicate *pl_predicate_text(const struct pl_expr *source, const struct pl_datum *datum,
				       struct pl_glob *glob);
struct pl_predicate *pl_predicate_not(struct pl_predicate *test);
/* Adds @next to *@chain, which starts as pl_predicate_constant(@kind == PL_PREDICATE_AND) and has no other owner. */
void pl_predicate_join(struct pl_predicate **chain, enum pl_predicate_kind kind, struct pl_predicate *next);

/* The first comparison in @test that is @wanted, or NULL. */
const struct pl_predicate *pl_predicate_find(const struct pl_predicate *test,
					     bool (*wanted)(const struct pl_predicate *comparison));

static inline bool pl_datum_is_signed(const struct pl_datum *datum)
{
	return datum->kind == PL_DATUM_RAW && datum->field.type->is_signed && datum->field.type->hint != PL_HINT_PORT;
}

static inline u32 pl_datum_bits(const struct pl_datum *datum)
{
	return datum->field.bit_size ?: datum->field.type->size * 8;
}

/* Such a field is compared as it is printed, not as it is stored. */
static inline bool pl_datum_is_big_endian(const struct pl_datum *datum)
{
	return (datum->field.type->hint == PL_HINT_PORT && pl_datum_bits(datum) == 16) ||
	       (datum->field.type->hint == PL_HINT_IPV4 && pl_datum_bits(datum) == 32);
}

static inline struct pl_datum pl_datum_of_term(const char *name)
{
	return (struct pl_datum){ PL_DATUM_TERM, .term = pl_sample_term_find(name, 0) };
}
