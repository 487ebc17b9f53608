#include "base/home.h"

#include <pwd.h>
#include <unistd.h>

#include "base/types.h"

#define USER_ENTRY_SIZE 16384

static bool is_known_user(void)
{
	g_autofree char *strings = g_malloc(USER_ENTRY_SIZE);
	struct passwd user, *found;

	return !getpwuid_r(getuid(), &user, strings, USER_ENTRY_SIZE, &found) && found;
}

const char *pl_home_directory(void)
{
	static const char *home;

	if (g_once_init_enter(&home))
		g_once_init_leave(&home, g_getenv("HOME") || is_known_user() ? g_get_home_dir() : "/");
	return home;
}

char *pl_cache_directory(void)
{
	const char *chosen = g_getenv("XDG_CACHE_HOME");

	if (chosen && *chosen)
		return g_build_filename(chosen, "probelet", NULL);
	return g_build_filename(pl_home_directory(), ".cache", "probelet", NULL);
}
