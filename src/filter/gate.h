/*
 * The programs that an event's samples must pass, and the count of those that do not. The kernel runs one
 * program for an event, so each hands over to the next by a tail call.
 */
#pragma once

#include "filter/access.h"
#include "filter/test.h"

#define PL_GATE_MAX_FILTERS 31

struct pl_gate;

/* On a tracepoint, the last program is the one that records, and a drop is not the kernel's to know. */
struct pl_gate *pl_gate_new(bool on_tracepoint, GError **error);
void pl_gate_free(struct pl_gate *gate);

/* Adds the program that will be at *@fd by the time of attaching, and gives its @position. */
bool pl_gate_add(struct pl_gate *gate, const int *fd, u32 *position, GError **error);
/* The same for a tracepoint's last program. */
void pl_gate_add_recorder(struct pl_gate *gate, const int *fd);
/* Loads @test as the first program of all. Call it at most once, after every pl_gate_add(). */
bool pl_gate_add_test(struct pl_gate *gate, const struct pl_access *access, const struct pl_test *test, GError **error);

/* Ends the program at @position: turns its verdict in r0 into the kernel's. It needs PL_REG_CONTEXT. */
void pl_gate_generate_verdict(const struct pl_gate *gate, struct pl_asm *code, u32 position);

/* Once the programs are loaded, and before the first one runs. */
bool pl_gate_link(struct pl_gate *gate, GError **error);
/* Links, and attaches to a sampled event. Children that inherit it from now on inherit the gate too. */
bool pl_gate_attach(struct pl_gate *gate, int fd, const char *event_name, GError **error);
/* The samples dropped so far. */
u64 pl_gate_count(struct pl_gate *gate);
