/*
 * The prologue of perf's "name=function arguments" sections: it calls the body with (ctx, err, a1, a2, a3), and lays
 * out the event that a non-zero result records. It is the same for the kernel and for user code.
 */
#pragma once

#include "probe/args/fetch.h"
#include "spec/section.h"
#include "symbols/places.h"

/* Starts zeroed, but for @ip. */
struct pl_prologue {
	struct pl_location ip; /* the probed address; for a return probe, the address that it returns to */
	u32 count;
	struct pl_location locations[PL_SECTION_MAX_ARGUMENTS];
	const char *names[PL_SECTION_MAX_ARGUMENTS];
	bool is_unreadable; /* the arguments are not to be had at this site, so err is always set */
};

/* Adds @argument, which is at @location. Its ":TYPE" is applied here, and its name made. */
bool pl_prologue_add(struct pl_prologue *prologue, struct pl_probe_env *env, const struct pl_section_argument *argument,
		     struct pl_location location, GError **error);
/* Adds every argument of @section, from @binary's DWARF and from the registers of a struct pt_regs. */
bool pl_prologue_add_from_dwarf(struct pl_prologue *prologue, struct pl_probe_env *env,
				const struct pl_section *section, struct pl_binary *binary,
				const struct pl_place *place, bool is_kernel, GError **error);

/* Sets @site's hit event. As in perf, the @ordinal-th further match is called NAME_@ordinal. */
void pl_prologue_describe(const struct pl_prologue *prologue, struct pl_probe_env *env,
			  const struct pl_section *section, u32 ordinal, struct pl_site *site);
/* The whole of a site's fetch. The body's ctx is r6; @saved is as in probe/args/fetch.h. */
void pl_prologue_fetch(const struct pl_prologue *prologue, struct pl_asm *code, s16 hit_offset, u8 saved);
