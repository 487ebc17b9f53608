/*
 * What build/probelet-portable has in place of the parts of glibc that load modules. A machine's modules belong to its
 * own glibc, and crash a program that carries another. packaging/meson.build has the linker send each call of NAME to
 * __wrap_NAME.
 */
#include <dlfcn.h>
#include <errno.h>
#include <glib.h>
#include <grp.h>
#include <iconv.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>

#define ENTRY_SIZE 16384

__typeof__(getpwnam) __wrap_getpwnam;
__typeof__(getpwuid) __wrap_getpwuid;
__typeof__(getpwnam_r) __wrap_getpwnam_r;
__typeof__(getpwuid_r) __wrap_getpwuid_r;
__typeof__(getgrouplist) __wrap_getgrouplist;
__typeof__(iconv_open) __wrap_iconv_open, __real_iconv_open;
__typeof__(dlopen) __wrap_dlopen;

/* The machine's own getent also knows the users of LDAP and the like. NULL where there is none, or it finds nothing. */
static char *ask_getent(const char *database, const char *key)
{
	const char *argv[] = { "/usr/bin/getent", "--", database, key, NULL };
	char *answer = NULL;

	g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_CHILD_INHERITS_STDIN, NULL, NULL, &answer, NULL, NULL, NULL);
	if (answer && !*answer)
		g_clear_pointer(&answer, g_free);
	return answer;
}

/* By @name, or by @uid when that is NULL. The rest is as for getpwnam_r(). */
static int find_user(const char *name, uid_t uid, struct passwd *user, char *buffer, size_t size, struct passwd **found)
{
	g_autofree char *key = name ? g_strdup(name) : g_strdup_printf("%u", uid);
	g_autofree char *answer = ask_getent("passwd", key);
	FILE *users = answer ? fmemopen(answer, strlen(answer), "r") : fopen("/etc/passwd", "re");
	int failure;

	*found = NULL;
	if (!users)
		return 0;
	while (!(failure = fgetpwent_r(users, user, buffer, size, found))) {
		bool is_wanted = name ? !strcmp(user->pw_name, name) : user->pw_uid == uid;

		if (is_wanted)
			break;
	}
	fclose(users);
	return failure == ENOENT ? 0 : failure;
}

static struct passwd *find_user_in_place(const char *name, uid_t uid)
{
	static struct passwd user;
	static char buffer[ENTRY_SIZE];
	struct passwd *found;

	errno = find_user(name, uid, &user, buffer, sizeof(buffer), &found);
	return found;
}

struct passwd *__wrap_getpwnam(const char *name)
{
	return find_user_in_place(name, 0);
}

struct passwd *__wrap_getpwuid(uid_t uid)
{
	return find_user_in_place(NULL, uid);
}

int __wrap_getpwnam_r(const char *name, struct passwd *user, char *buffer, size_t size, struct passwd **found)
{
	return find_user(name, 0, user, buffer, size, found);
}

int __wrap_getpwuid_r(uid_t uid, struct passwd *user, char *buffer, size_t size, struct passwd **found)
{
	return find_user(NULL, uid, user, buffer, size, found);
}

/* @answer is the user's name, and then numbers. */
static void add_answered_groups(const char *answer, GArray *groups)
{
	const char *rest = answer + strcspn(answer, " ");

	for (;;) {
		char *end;
		gid_t group = g_ascii_strtoull(rest, &end, 10);

		if (end == rest)
			return;
		g_array_append_val(groups, group);
		rest = end;
	}
}

static void add_listed_groups(const char *user, GArray *groups)
{
	FILE *file = fopen("/etc/group", "re");

	if (!file)
		return;
	for (const struct group *group; (group = fgetgrent(file));)
		if (g_strv_contains((const char *const *)group->gr_mem, user))
			g_array_append_val(groups, group->gr_gid);
	fclose(file);
}

int __wrap_getgrouplist(const char *user, gid_t own_group, gid_t *groups, int *count)
{
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(gid_t));
	g_autofree char *answer = ask_getent("initgroups", user);
	int room = *count;

	if (answer)
		add_answered_groups(answer, found);
	else
		add_listed_groups(user, found);
	for (guint i = found->len; i-- > 0;)
		if (g_array_index(found, gid_t, i) == own_group)
			g_array_remove_index(found, i);
	g_array_prepend_val(found, own_group);
	*count = (int)found->len;
	memcpy(groups, found->data, MIN(room, *count) * sizeof(gid_t));
	return *count <= room ? *count : -1;
}

/* probelet sets no locale, so GLib converts only messages in ASCII. glibc needs no module to pass UTF-8 through. */
iconv_t __wrap_iconv_open(const char *to, const char *from)
{
	return __real_iconv_open("UTF-8", "UTF-8");
}

/* A newer libdw looks for libdebuginfod when it starts, and does without it. */
void *__wrap_dlopen(const char *file, int mode)
{
	return NULL;
}
