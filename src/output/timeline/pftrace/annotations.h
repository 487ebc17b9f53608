/*
 * Turns the arguments of a mark into Perfetto's typed annotations. They come as JSON, which every decoder of fields
 * and system calls writes already, so both formats of timeline have the same values.
 */
#pragma once

#include "output/timeline/pftrace/packets.h"

/*
 * Appends to the TrackEvent that is open in @packet. @members are those of an object, each after a comma, as probelet
 * writes them: with no white space. @scratch is any buffer that grows.
 */
void pl_put_annotations(struct pl_packets *packets, struct pl_buffer *packet, const struct pl_buffer *members,
			struct pl_buffer *scratch);
