/* BPF had no signed division before Linux 6.6, and clang refuses to emit one. So it is replaced in LLVM's own text. */
#pragma once

#include "base/types.h"

/* Whether clang's @message says that it has met one. */
bool pl_signed_division_was_refused(const char *message);
/* @code is LLVM IR. Returns it with each sdiv and srem done on the operands' magnitudes. */
char *pl_signed_division_replace(GBytes *code);
