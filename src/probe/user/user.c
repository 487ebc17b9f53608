#include "probe/user/user.h"

#include <sys/stat.h>

#include "bpf/link_pool.h"
#include "bpf/uprobe_link.h"
#include "kernel/procfs.h"
#include "object/object.h"
#include "object/script.h"

/* Takes @binary. A file is opened once for the whole session, so that its symbols are read once. */
static struct pl_binary *share(struct pl_probe_env *env, struct pl_binary *binary)
{
	struct stat status = { 0 };

	fstat(pl_binary_fd(binary), &status);

	g_autofree char *key = g_strdup_printf("binary %ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);

	if (g_datalist_get_data(&env->shared, key))
		pl_binary_free(binary);
	else
		g_datalist_set_data_full(&env->shared, key, binary, (GDestroyNotify)pl_binary_free);
	return g_datalist_get_data(&env->shared, key);
}

static GPtrArray *find_binaries(struct pl_probe_env *env, const char *name, GError **error)
{
	g_autoptr(GArray) family = env->pids && env->pids->len ? pl_proc_family(env->pids) : NULL;
	g_autoptr(GPtrArray) binaries = g_ptr_array_new();

	for (u32 i = 0; family && i < family->len; i++) {
		struct pl_binary *binary = pl_binary_find(name, g_array_index(family, pid_t, i), NULL);

		binary = binary ? share(env, binary) : NULL;
		if (binary && !g_ptr_array_find(binaries, binary, NULL))
			g_ptr_array_add(binaries, binary);
	}
	if (binaries->len == 0) {
		struct pl_binary *binary = pl_binary_find(name, 0, error);

		if (!binary)
			return NULL;
		g_ptr_array_add(binaries, share(env, binary));
	}
	return g_steal_pointer(&binaries);
}

static bool check_binary(const struct pl_user_probe *user, GError **error)
{
	const char *path = pl_binary_path(user->binary);

	if (!pl_binary_is_native(user->binary))
		return pl_fail(error, PL_ERROR_UNSUPPORTED, "%s is not a 64-bit %s file, and only those can be probed",
			       path, pl_machine.name);
	if (user->is_return && pl_binary_is_go(user->binary))
		return pl_fail(
			error, PL_ERROR_SCRIPT,
			"%s is a Go program, which a return probe would crash: Go moves its stacks, and does not know the return address that the probe puts there. Probe the line of the return statement instead",
			path);
	return true;
}

bool pl_user_resolve(struct pl_user_probe *user, const char *name, pl_user_resolve_fn resolve, void *data,
		     GError **error)
{
	g_autoptr(GPtrArray) binaries = find_binaries(user->env, name, error);
	GPtrArray *sites = user->probe->sites;

	if (!binaries)
		return false;
	for (u32 i = 0; i < binaries->len; i++) {
		g_autoptr(GError) failure = NULL;
		u32 before = sites->len;

		user->binary = binaries->pdata[i];
		if (check_binary(user, &failure) && resolve(user, data, &failure))
			continue;
		g_ptr_array_set_size(sites, (int)before);
		if (i + 1 == binaries->len && sites->len == 0) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return false;
		}
		pl_note(user->env->notes, "the targets have several files called %s, and one is not probed: %s", name,
			failure->message);
	}
	/* A program array takes programs of one attach type, and has the plain one from when the script was loaded. */
	if (!pl_object_calls_helper(user->probe->script->object, BPF_FUNC_tail_call) && pl_uprobe_has_multi())
		for (u32 i = 0; i < sites->len; i++)
			((struct pl_site *)sites->pdata[i])->attr.attach_type = PL_ATTACH_UPROBE_MULTI;
	return true;
}

bool pl_user_is_at_entry(const struct pl_user_probe *user, const struct pl_place *place)
{
	return !user->is_return && place->is_entry && place->address == place->symbol->address;
}

const char *pl_user_holder(const struct pl_user_probe *user, const struct pl_place *place)
{
	return place->symbol ? pl_symbol_readable(pl_binary_symbols(user->binary), place->symbol) : "?";
}

static struct pl_link_pool *choose_pool(struct pl_probe_env *env)
{
	/* Where a removal may stall, one pool for all sites bounds the wait once. */
	if (env->preemption.is_on)
		return pl_link_pool_share(&env->shared, "uprobe links", true);
	return pl_link_pool_new(false);
}

static bool keep_link(struct pl_attachment *attachment, int link, GError **error)
{
	struct pl_link_pool *pool = attachment->state;

	if (link < 0) {
		g_prefix_error(error, "cannot attach %s: ", attachment->site->name);
		return false;
	}
	g_array_append_val(pool->links, link);
	return true;
}

bool pl_user_attach(struct pl_probe_env *env, struct pl_attachment *attachment, u64 cookie, GError **error)
{
	const struct pl_user_site *data = attachment->site->data;
	u32 count = data->probes->len;
	g_autofree struct pl_uprobe *probes = g_memdup2(data->probes->data, count * sizeof(*probes));
	int file = pl_binary_fd(data->binary);
	int program = attachment->program_fd;

	for (u32 i = 0; i < count; i++)
		probes[i].cookie = cookie;
	attachment->state = choose_pool(env);
	attachment->free_state = (GDestroyNotify)pl_link_pool_unref;
	if (attachment->site->attr.attach_type == PL_ATTACH_UPROBE_MULTI) {
		int link = pl_uprobe_attach_multi(program, file, probes, count, data->is_return, error);

		return keep_link(attachment, link, error);
	}
	for (u32 i = 0; i < count && !pl_probe_env_interrupted(env); i++) {
		int link = pl_uprobe_attach(program, file, &probes[i], data->is_return, error);

		if (!keep_link(attachment, link, error))
			return false;
	}
	return true;
}

static bool attach_without_cookie(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	return pl_user_attach(env, attachment, 0, error);
}

static const struct pl_attach_method on_uprobes = { .attach = attach_without_cookie };

static void free_site(void *data)
{
	struct pl_user_site *user_site = data;

	g_array_unref(user_site->probes);
	g_free(user_site);
}

struct pl_site *pl_user_site_add(const struct pl_user_probe *user, const char *kind, const char *place)
{
	g_autofree char *file = g_path_get_basename(pl_binary_path(user->binary));
	struct pl_site *site = pl_site_add(user->probe, &on_uprobes, "%s:%s:%s", kind, file, place);
	struct pl_user_site *data = g_new0(struct pl_user_site, 1);

	data->binary = user->binary;
	data->probes = g_array_new(false, false, sizeof(struct pl_uprobe));
	data->is_return = user->is_return;
	site->attr.type = BPF_PROG_TYPE_KPROBE;
	site->preemptible = user->env->preemption.is_on;
	site->reentrant = true;
	site->data = data;
	site->free_data = free_site;
	return site;
}

static void fetch_arguments(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	const struct pl_user_site *data = site->data;

	pl_fetch_arguments(code, BPF_REG_6, data->locations, data->count);
}

static bool fetches(const struct pl_user_site *data, const struct pl_location *locations, u32 count)
{
	for (u32 i = 0; i < MIN(count, data->count); i++)
		if (!pl_location_equal(&data->locations[i], &locations[i]))
			return false;
	return count == data->count;
}

struct pl_site *pl_user_site_for(const struct pl_user_probe *user, const char *kind, const char *place,
				 const struct pl_location *locations, u32 count, bool at_entry)
{
	for (u32 i = 0; i < user->probe->sites->len; i++) {
		struct pl_site *site = user->probe->sites->pdata[i];
		const struct pl_user_site *data = site->data;

		if (data->binary == user->binary && site->at_user_entry == at_entry && fetches(data, locations, count))
			return site;
	}

	struct pl_site *site = pl_user_site_add(user, kind, place);
	struct pl_user_site *data = site->data;

	for (data->count = 0; data->count < count; data->count++)
		data->locations[data->count] = locations[data->count];
	site->at_user_entry = at_entry;
	site->fetch = user->probe->kind ? fetch_arguments : NULL;
	return site;
}

bool pl_user_site_add_place(struct pl_site *site, u64 address, u64 semaphore, GError **error)
{
	struct pl_user_site *data = site->data;
	struct pl_uprobe probe = { 0 };

	if (!pl_binary_offset_of(data->binary, address, &probe.offset) ||
	    (semaphore && !pl_binary_offset_of(data->binary, semaphore, &probe.semaphore)))
		return pl_fail(error, PL_ERROR_DATA,
			       "%s does not hold the contents of %s; if it is a debug file, name the program itself",
			       pl_binary_path(data->binary), site->name);
	g_array_append_val(data->probes, probe);
	return true;
}

char *pl_user_cut_name(char *text)
{
	for (size_t i = strlen(text); i-- > 1;) {
		if (text[i] == ':' && text[i - 1] != ':' && text[i + 1] != ':') {
			text[i] = '\0';
			return text[i + 1] ? text + i + 1 : NULL;
		}
	}
	return NULL;
}
