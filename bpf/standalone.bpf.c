/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Routines for programs that run without the runtime. They are used as clang compiled them, with no help from libbpf,
 * so they must need no relocation: no maps, no globals, and no calls but those of helpers.
 */
#include <probelet/base.h>

#define ROUTINE SEC("runtime")

#include "runtime/counters.h"
#include "runtime/map_rows.h"
#include "runtime/missed_returns.h"

#define PL_ROUTINE(name) _Static_assert(sizeof(&name), "standalone.def names a function of this file");
#include "runtime/standalone.def"
