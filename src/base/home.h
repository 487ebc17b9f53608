/* The user's own directories. GLib's functions for these print warnings where there is no home, as in containers. */
#pragma once

/* HOME, or else the home in the user database, or else "/". */
const char *pl_home_directory(void);
/* Where probelet keeps what it can make or find again. The directory may not exist. The caller frees the path. */
char *pl_cache_directory(void);
