/* What "run SCRIPT --help" says about a script. It needs no rights. */
#pragma once

#include "object/script.h"

/* Its parameters, and for a libbpf program its programs, maps and terms too. The caller frees the text. */
char *pl_script_help(struct pl_script *script);
