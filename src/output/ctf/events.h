/* CTF's event classes, with perf's names and order of fields: what each declares, and the bytes of one event. */
#pragma once

#include "model/record.h"
#include "output/ctf/fields.h"

/* Whether @item is one of the records that --all adds. */
bool pl_ctf_is_task_record(const struct pl_item *item);
/* Appends a sample or such a record, with its event header. */
void pl_ctf_put_event(struct pl_ctf_fields *fields, struct pl_buffer *out, const struct pl_item *item, u64 time);
void pl_ctf_declare_events(const struct pl_ctf_types *types, struct pl_buffer *out, const struct pl_catalog *catalog,
			   bool with_task_records);
