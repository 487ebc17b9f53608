/* Where a function's code starts and ends, also in a file without symbols. */
#pragma once

#include "symbols/binary.h"

struct pl_extent {
	u64 start, end;
	bool is_exact; /* if not, it reaches to the next symbol, and may hold data */
};

/* By the symbols, or else by the unwind tables. Both addresses are 0 when neither knows the code at @address. */
struct pl_extent pl_extent_at(struct pl_binary *binary, u64 address);
