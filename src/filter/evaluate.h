/* Runs a bound filter in user space. It gives the answers that the code from filter/bpf/generate.h gives. */
#pragma once

#include "filter/predicate.h"
#include "stream/stack.h"
#include "stream/tasks.h"

struct pl_surroundings {
	const struct pl_tasks *tasks;
	struct pl_stacks *stacks;
	struct pl_notes *notes;
};

bool pl_predicate_passes(const struct pl_predicate *test, const struct pl_item *item,
			 const struct pl_surroundings *around);

bool pl_compare_numbers(u64 left, enum pl_operator op, u64 right, bool is_signed);
/* Whether @test, of a SYMBOL or a FILE, holds for the one called @name, which may be NULL. */
bool pl_predicate_names_place(const struct pl_predicate *test, const char *name);
