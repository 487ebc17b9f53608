/* An assembled program as text, for --dump-programs. Instructions are numbered and spelt as in the verifier's log. */
#pragma once

#include "bpf/asm.h"

/* Each function under its name, with the script's lines above the code that they gave. The caller frees the text. */
char *pl_listing_of(const struct pl_image *image);
