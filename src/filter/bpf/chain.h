/*
 * The programs that an event's samples must pass, and the count of those that do not. The kernel runs one
 * program for an event, so each hands over to the next by a tail call.
 */
#pragma once

#include "filter/bpf/sample_fields.h"
#include "filter/predicate.h"

#define PL_CHAIN_MAX_FILTERS 31

struct pl_filter_chain;

/* On a tracepoint, the last program is the one that records, and a drop is not the kernel's to know. */
struct pl_filter_chain *pl_filter_chain_new(bool on_tracepoint, GError **error);
void pl_filter_chain_free(struct pl_filter_chain *chain);

/* Makes room for a filter in C, and gives its @position. */
bool pl_filter_chain_add(struct pl_filter_chain *chain, u32 *position, GError **error);
/* The same for a last program that sends the samples. Returns its position. */
u32 pl_filter_chain_add_recorder(struct pl_filter_chain *chain);
/* Every position needs this before the chain is linked. The chain only borrows @fd. */
void pl_filter_chain_set_program(struct pl_filter_chain *chain, u32 position, int fd);
/*
 * Loads @predicate as the first program of all. Call it at most once, after every pl_filter_chain_add().
 * @listing is as in struct pl_program.
 */
bool pl_filter_chain_add_predicate(struct pl_filter_chain *chain, const struct pl_access *access,
				   const struct pl_predicate *predicate, struct pl_notes *listing, GError **error);

/* Ends the program at @position: turns its verdict in r0 into the kernel's. It needs PL_REG_CONTEXT. */
void pl_filter_chain_generate_verdict(const struct pl_filter_chain *chain, struct pl_asm *code, u32 position);

/* Once the programs are loaded, and before the first one runs. */
bool pl_filter_chain_link(struct pl_filter_chain *chain, GError **error);
/* Links, and attaches to a sampled event. Children that inherit it from now on inherit the chain too. */
bool pl_filter_chain_attach(struct pl_filter_chain *chain, int fd, const char *event_name, GError **error);
/* The samples dropped so far. */
u64 pl_filter_chain_count(struct pl_filter_chain *chain);
