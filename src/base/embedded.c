#include "base/embedded.h"

#include <string.h>

const struct pl_embedded *pl_embedded_find(const char *name)
{
	for (const struct pl_embedded *file = pl_embedded_files; file->name; file++)
		if (!strcmp(file->name, name))
			return file;
	return NULL;
}
