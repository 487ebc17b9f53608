/* Writes an event's fields as pl_ctf_put_value() would, but copies each row of plain integers in one piece. */
#pragma once

#include "model/record.h"
#include "output/ctf/types.h"

struct pl_ctf_fields;

/* Borrows @types. */
struct pl_ctf_fields *pl_ctf_fields_new(const struct pl_catalog *catalog, struct pl_ctf_types *types);
void pl_ctf_fields_free(struct pl_ctf_fields *fields);

void pl_ctf_put_fields(struct pl_ctf_fields *fields, struct pl_buffer *out, const struct pl_sample *sample);
