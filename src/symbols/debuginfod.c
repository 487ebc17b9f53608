#include "symbols/debuginfod.h"

#include <dlfcn.h>

#include "base/fd.h"

#define LIBRARY "libdebuginfod.so.1"

/* It stays loaded. */
static void *open_library(void)
{
	return dlopen(LIBRARY, RTLD_LAZY);
}

bool pl_debuginfod_is_wanted(struct pl_notes *notes)
{
	const char *servers = g_getenv("DEBUGINFOD_URLS");

	if (!servers || !servers[0])
		return false;
	if (open_library())
		return true;
	pl_note_no_effect(notes, "DEBUGINFOD_URLS",
			  "it needs " LIBRARY ", and a probelet that is not linked statically");
	return false;
}

char *pl_debuginfod_fetch(enum pl_debuginfod_file file, const struct pl_build_id *id)
{
	void *library = open_library();

	if (!library || !id->size)
		return NULL;

	const char *finder = file == PL_DEBUGINFOD_PROGRAM ? "debuginfod_find_executable" : "debuginfod_find_debuginfo";
	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	int (*find)(void *, const u8 *, int, char **) = dlsym(library, finder);
	void (*end)(void *) = dlsym(library, "debuginfod_end");
	void *client = begin();
	char *path = NULL;

	if (!client)
		return NULL;

	pl_autofd int fd = find(client, id->bytes, id->size, &path);

	end(client);
	return fd >= 0 ? path : NULL;
}
