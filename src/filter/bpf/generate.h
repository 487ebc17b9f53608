/* Turns a bound filter into BPF in which every jump leads forward. The registers are those of
 * filter/bpf/sample_fields.h. */
#pragma once

#include "filter/bpf/sample_fields.h"
#include "filter/predicate.h"

/*
 * Adds code that leaves 1 in r0 when @test holds, and 0 otherwise. PL_REG_SAMPLE_DATA must be set, and in a program
 * that writes records PL_REG_RAW and its size too. @test is the kernel's part of a filter/bpf/split.h.
 */
void pl_generate_predicate(const struct pl_access_code *out, const struct pl_predicate *test);

/* Whether pl_generate_text() takes this comparison. Searching needs the whole text in the scratch space. */
bool pl_text_can_be_generated(const struct pl_predicate *test);
/* Adds code that goes to @yes or to @no. */
void pl_generate_text(const struct pl_access_code *out, const struct pl_predicate *test, pl_label yes, pl_label no);
