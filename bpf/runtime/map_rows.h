/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The kernel's side of src/live/bpf/map_iterator.h. */
#pragma once

/* The kernel's struct bpf_iter__bpf_map_elem, and the start of its struct bpf_iter_meta. */
struct map_element {
	struct {
		void *output;
	} * meta;
	void *map;
	void *key; /* NULL after the last element */
	void *value;
};

ROUTINE void write_row(const struct map_element *element, u64 key_size, u64 value_size)
{
	void *output = element->meta->output;
	void *key = element->key;
	void *value = element->value;

	if (!key)
		return;
	/* Keeps clang from testing both pointers at once, with arithmetic that the verifier forbids. */
	barrier_var(value);
	if (!value)
		return;
	bpf_seq_write(output, key, key_size);
	bpf_seq_write(output, value, value_size);
}
