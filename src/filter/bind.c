#include "filter/bind.h"

#include <arpa/inet.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/fd.h"
#include "filter/evaluate.h"
#include "filter/literal.h"
#include "kernel/cgroup.h"
#include "model/optional.h"

#define COMM_LENGTH 15

struct binder {
	const struct pl_event *event;
	enum pl_filter_time time;
	GError **error;
};

/* Sets the error, with a caret under @span, and gives no test. */
#define REFUSE(binder, span, ...) (pl_fail_span((binder)->error, span, __VA_ARGS__), NULL)

static bool is_equality(const struct pl_expr *expr)
{
	return expr->op == PL_OP_EQ || expr->op == PL_OP_NE;
}

static struct pl_predicate *negate_if_unequal(const struct pl_expr *expr, struct pl_predicate *test)
{
	return expr->op == PL_OP_NE ? pl_predicate_not(test) : test;
}

static struct pl_glob *glob_of(const struct binder *binder, const struct pl_expr *expr)
{
	if (is_equality(expr) && !strpbrk(expr->value, "*?"))
		return pl_glob_literal(expr->value);

	g_autofree struct pl_glob *glob = pl_glob_parse(expr->value);

	if (glob->has_bad_set)
		return REFUSE(
			binder, expr->value_span,
			"a '[' in this pattern is never closed, or matches nothing; write \\[ for the sign itself");
	return g_steal_pointer(&glob);
}

static u32 longest_text(const struct pl_datum *datum)
{
	if (datum->kind == PL_DATUM_COMM)
		return COMM_LENGTH;
	return datum->kind == PL_DATUM_RAW && datum->field.type->kind == PL_TYPE_CHARS ? datum->field.type->size
										       : UINT32_MAX;
}

static struct pl_predicate *bind_text(const struct binder *binder, const struct pl_expr *expr,
				      const struct pl_meaning *meaning)
{
	if (!is_equality(expr) && expr->op != PL_OP_GLOB)
		return REFUSE(binder, expr->op_span, "%s is text, which takes ==, != and ~", expr->name);

	g_autofree struct pl_glob *glob = glob_of(binder, expr);
	const char *name = binder->event->name;

	if (!glob)
		return NULL;
	if (meaning->kind == PL_MEANS_EVENT_NAME)
		return negate_if_unequal(expr, pl_predicate_constant(pl_glob_matches(glob, name, strlen(name))));
	if (glob->count > longest_text(&meaning->datum))
		return REFUSE(binder, expr->value_span, "%s holds at most %u bytes, so this can never match",
			      expr->name, longest_text(&meaning->datum));
	if (!glob->count && glob->ends_with_star)
		return pl_predicate_constant(expr->op != PL_OP_NE);
	return negate_if_unequal(expr, pl_predicate_text(expr, &meaning->datum, g_steal_pointer(&glob)));
}

static struct pl_predicate *bind_place(const struct binder *binder, const struct pl_expr *expr,
				       const struct pl_meaning *meaning)
{
	struct pl_datum place = { .kind = expr->op == PL_OP_IN_FILE ? PL_DATUM_FILE : PL_DATUM_SYMBOL };

	if (!meaning->datum.term || meaning->datum.term->word.origin != PL_ORIGIN_IP)
		return REFUSE(binder, expr->name_span, "only a sample's ip can be in a symbol or a file");

	g_autofree struct pl_glob *glob = pl_glob_parse(expr->value);

	/* A name such as "operator[]" means itself. */
	if (glob->has_bad_set)
		return pl_predicate_text(expr, &place, pl_glob_literal(expr->value));
	return pl_predicate_text(expr, &place, g_steal_pointer(&glob));
}

static struct pl_predicate *bind_live_cgroup(const struct binder *binder, const struct pl_expr *expr,
					     const struct pl_datum *datum, const char *path)
{
	g_autoptr(GError) cause = NULL;
	pl_autofd int fd = pl_cgroup_open(path, &cause);
	const struct pl_datum of_task = { PL_DATUM_TERM, &pl_task_cgroup_term, .is_unrecorded = true };
	struct statfs hierarchy;
	struct stat directory;

	if (fd < 0 || fstat(fd, &directory) || fstatfs(fd, &hierarchy))
		return REFUSE(binder, expr->value_span, "%s", cause ? cause->message : g_strerror(errno));
	if (datum->is_unrecorded && hierarchy.f_type != CGROUP2_SUPER_MAGIC)
		return REFUSE(
			binder, expr->value_span,
			"script events and tracepoints know only version 2 cgroups, and this one is of version 1");
	if (!datum->is_unrecorded && pl_cgroup_lacks_controller(fd))
		datum = &of_task;
	return pl_predicate_number(expr, datum, expr->op, directory.st_ino);
}

static struct pl_predicate *bind_cgroup(const struct binder *binder, const struct pl_expr *expr,
					const struct pl_datum *datum)
{
	g_autofree char *path = g_canonicalize_filename(expr->value, "/");
	struct pl_datum recorded = { .kind = PL_DATUM_CGROUP_PATH };

	if (!is_equality(expr))
		return REFUSE(binder, expr->op_span, "a cgroup's path takes == and !=");
	if (binder->time == PL_FILTER_RECORDED)
		return negate_if_unequal(expr, pl_predicate_text(expr, &recorded, pl_glob_literal(path)));
	return bind_live_cgroup(binder, expr, datum, path);
}

static struct pl_predicate *bind_ipv6(const struct binder *binder, const struct pl_expr *expr,
				      const struct pl_member *field)
{
	enum pl_predicate_kind kind = expr->op == PL_OP_EQ ? PL_PREDICATE_AND : PL_PREDICATE_OR;
	u64 halves[2];

	if (!is_equality(expr))
		return REFUSE(binder, expr->op_span, "an IPv6 address takes == and !=");

	bool is_ipv4 = field->type->hint == PL_HINT_IP && !strchr(expr->value, ':');
	g_autofree char *address = g_strconcat(is_ipv4 ? "::ffff:" : "", expr->value, NULL);

	if (!inet_pton(AF_INET6, address, halves))
		return REFUSE(binder, expr->value_span, "expected an IPv6 address, such as 2001:db8::1");

	struct pl_predicate *both = pl_predicate_constant(kind == PL_PREDICATE_AND);

	for (u32 i = 0; i < G_N_ELEMENTS(halves); i++) {
		struct pl_datum half = pl_datum_of_bytes(field->bit_offset / 8 + i * sizeof(u64), sizeof(u64));

		pl_predicate_join(&both, kind, pl_predicate_number(expr, &half, expr->op, halves[i]));
	}
	return both;
}

static struct pl_predicate *bind_number(const struct binder *binder, const struct pl_expr *expr,
					const struct pl_meaning *meaning)
{
	u64 number;

	if (expr->op == PL_OP_GLOB)
		return REFUSE(binder, expr->op_span, "%s is a number, and ~ matches text", expr->name);
	if (!pl_literal_number(expr, meaning, &number, binder->error))
		return NULL;
	if (meaning->kind == PL_MEANS_ATTR)
		return pl_predicate_constant(pl_compare_numbers(meaning->attr_value, expr->op, number, false));
	return pl_predicate_number(expr, &meaning->datum, expr->op, number);
}

static bool asks_for_null(const struct pl_expr *expr)
{
	return is_equality(expr) && !expr->is_quoted && g_ascii_strcasecmp(expr->value, "null") == 0;
}

static struct pl_predicate *bind_field(const struct binder *binder, const struct pl_expr *expr,
				       const struct pl_meaning *meaning)
{
	const struct pl_member *field = &meaning->datum.field;
	const struct pl_type *type = field->type;

	if (type->kind == PL_TYPE_CHARS || type->kind == PL_TYPE_STRING)
		return bind_text(binder, expr, meaning);
	if (pl_hint_is_long_address(type->hint) && type->size == sizeof(struct in6_addr))
		return bind_ipv6(binder, expr, field);
	if (type->hint == PL_HINT_POINTER && asks_for_null(expr))
		return pl_predicate_number(expr, &meaning->datum, expr->op, 0);
	if (pl_type_is_integer(type) && type->size && field->bit_offset % 8 + pl_datum_bits(&meaning->datum) <= 64)
		return bind_number(binder, expr, meaning);
	if (type->kind == PL_TYPE_ARRAY)
		return REFUSE(binder, expr->name_span, "%s is an array; name one element, as in %s[0]", expr->name,
			      expr->name);
	if (pl_type_is_compound(type))
		return REFUSE(binder, expr->name_span, "%s has members; name one, as in %s.MEMBER", expr->name,
			      expr->name);
	return REFUSE(binder, expr->name_span,
		      "a filter compares text, and whole numbers that lie within 8 bytes; %s is neither", expr->name);
}

/* A comparison with a value that is missing is false, and only "== null" asks about the pointer itself. */
static struct pl_predicate *bind_guarded_field(const struct binder *binder, const struct pl_expr *expr,
					       const struct pl_meaning *meaning, const struct pl_member *guard)
{
	const struct pl_datum state = { PL_DATUM_RAW, .field = *guard };

	if (asks_for_null(expr) && meaning->datum.field.type->hint != PL_HINT_POINTER)
		return pl_predicate_number(expr, &state, PL_OP_EQ,
					   expr->op == PL_OP_EQ ? PL_STATE_NULL : PL_STATE_PRESENT);

	struct pl_predicate *comparison = bind_field(binder, expr, meaning);

	if (!comparison)
		return NULL;

	struct pl_predicate *both = pl_predicate_constant(true);

	pl_predicate_join(&both, PL_PREDICATE_AND, pl_predicate_number(expr, &state, PL_OP_EQ, PL_STATE_PRESENT));
	pl_predicate_join(&both, PL_PREDICATE_AND, comparison);
	return both;
}

static struct pl_predicate *bind_comparison(const struct binder *binder, const struct pl_expr *expr)
{
	struct pl_meaning meaning = pl_meaning_of(expr->name, binder->event, binder->time);
	const struct pl_sample_term *term = meaning.datum.term;
	const struct pl_type *fields = binder->event->fields;
	struct pl_member guard;

	if (meaning.kind == PL_MEANS_NOTHING || meaning.kind == PL_MEANS_ABSENT)
		return pl_predicate_constant(false);
	if (expr->op == PL_OP_IN_SYMBOL || expr->op == PL_OP_IN_FILE)
		return bind_place(binder, expr, &meaning);
	if (meaning.kind == PL_MEANS_EVENT_NAME || meaning.datum.kind == PL_DATUM_COMM)
		return bind_text(binder, expr, &meaning);
	if (meaning.datum.kind == PL_DATUM_RAW && fields && pl_type_guard(fields, &meaning.datum.field, &guard))
		return bind_guarded_field(binder, expr, &meaning, &guard);
	if (meaning.datum.kind == PL_DATUM_RAW)
		return bind_field(binder, expr, &meaning);
	if (term && term->word.origin == PL_ORIGIN_CGROUP && (expr->is_quoted || !g_ascii_isdigit(expr->value[0])))
		return bind_cgroup(binder, expr, &meaning.datum);
	return bind_number(binder, expr, &meaning);
}

static struct pl_predicate *bind_all(const struct binder *binder, const GPtrArray *expressions,
				     enum pl_predicate_kind kind)
{
	g_autoptr(pl_predicate) all = pl_predicate_constant(kind == PL_PREDICATE_AND);

	for (guint i = 0; i < expressions->len; i++) {
		const struct pl_expr *expr = expressions->pdata[i];
		struct pl_predicate *test =
			expr->kind == PL_EXPR_COMPARE
				? bind_comparison(binder, expr)
				: bind_all(binder, expr->children,
					   expr->kind == PL_EXPR_OR ? PL_PREDICATE_OR : PL_PREDICATE_AND);

		if (!test)
			return NULL;
		pl_predicate_join(&all, kind, expr->kind == PL_EXPR_NOT ? pl_predicate_not(test) : test);
	}
	return g_steal_pointer(&all);
}

struct pl_predicate *pl_filter_bind(const struct pl_filter *filter, const struct pl_event *event,
				    enum pl_filter_time time, GError **error)
{
	struct binder binder = { event, time, error };

	if (!pl_event_has_events(event))
		return pl_predicate_constant(true);
	return bind_all(&binder, filter->expressions, PL_PREDICATE_AND);
}
