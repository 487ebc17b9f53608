/*
 * Named entries in $XDG_CACHE_HOME/probelet. What is read was written by this user, whole: the directory and its files
 * must be writable by nobody else, no symbolic link of another user is followed, and every entry has a checksum.
 */
#pragma once

#include "base/error.h"

/* NULL when there is no entry that can be trusted. */
GBytes *pl_cache_load(const char *name);
/* Drops the oldest entries when there are many. */
bool pl_cache_store(const char *name, GBytes *entry, GError **error);
/* The directory, after making it and checking that it can be used. */
char *pl_cache_check(GError **error);
