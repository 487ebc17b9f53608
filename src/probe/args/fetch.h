/*
 * Turns locations into the code that reads them. @saved is the one of r6 to r9 that points to the saved registers:
 * the context, or an array on the stack. All of this keeps r6 to r9.
 */
#pragma once

#include "probe/probe.h"
#include "symbols/location.h"

/* Stores the value as a u64 at @slot. When a read fails it jumps to @failed, and the slot holds 0. */
void pl_fetch_location(struct pl_asm *code, u8 saved, const struct pl_location *location, s16 slot, pl_label failed);
/* A probe macro's whole fetch, from the context. The body does not run when an argument that it uses is unreadable. */
void pl_fetch_arguments(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context,
			const struct pl_location *locations, u32 count);
/* The same into an array at @slot that the caller has taken. */
void pl_fetch_arguments_to(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context,
			   const struct pl_location *locations, u32 count, s16 slot);
