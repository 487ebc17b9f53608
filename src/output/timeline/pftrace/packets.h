/*
 * The packets of a Perfetto trace, written in compressed blocks. A packet belongs to a sequence, within which a name
 * or a stack is sent once and then goes by a number. When those tables outgrow their budget, all sequences start anew.
 */
#pragma once

#include "output/protobuf.h"

/* The sequence of everything but samples. The others are numbered on from it. */
#define PL_MAIN_SEQUENCE 1

struct pl_packets;

/* Borrows @out. */
struct pl_packets *pl_packets_new(struct pl_buffer *out);
void pl_packets_free(struct pl_packets *packets);
/* Writes the last block. */
void pl_packets_finish(struct pl_packets *packets);

/*
 * Starts a packet, and returns the buffer that takes its fields. @sampled_event is the name of what the sequence's
 * samples count, or NULL for the main one.
 */
struct pl_buffer *pl_packet_begin(struct pl_packets *packets, u32 sequence, const char *sampled_event, u64 time);
void pl_packet_end(struct pl_packets *packets);

/* Inside a packet: the id of a message in one of the lists of InternedData. Empties @fields, which are all but the id.
 */
u64 pl_packet_intern(struct pl_packets *packets, u32 list, struct pl_buffer *fields);
/* The same for a name that is valid UTF-8, and for one that is untrusted bytes. */
u64 pl_packet_intern_text(struct pl_packets *packets, u32 list, const char *text, size_t length);
u64 pl_packet_intern_bytes(struct pl_packets *packets, u32 list, const char *bytes, size_t length);

/* Whether a track has yet to be described. It is true once, and once more after each new start. */
bool pl_packets_is_new_track(struct pl_packets *packets, u64 uuid);

/* A field of text, from untrusted bytes. */
void pl_packet_put_text(struct pl_buffer *packet, u32 field, const char *bytes, size_t length);
