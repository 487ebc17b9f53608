/*
 * A function's head is its code before the first instruction that the kernel emulates when it is probed. It only
 * computes in registers: it has no branch, touches no memory and cannot fault. So whatever enters the function reaches
 * the head's end, and a probe there is hit as often as one at the entry, provided that nothing else leads into the
 * head.
 */
#pragma once

#include "symbols/binary.h"

struct pl_head {
	u64 entry;
	u64 end;     /* the emulated instruction */
	u64 changed; /* the registers that may differ there, as pl_register_bit() has them. The flags may too */
};

/* False if the function at @entry has no such head, or needs none because its first instruction is emulated. */
bool pl_head_read(struct pl_binary *binary, u64 entry, struct pl_head *head);
/* Removes the struct pl_head that code may enter after their first instruction. It reads the whole file, once. */
void pl_heads_drop_entered(struct pl_binary *binary, GArray *heads);
