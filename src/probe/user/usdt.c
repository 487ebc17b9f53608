/* USDT, and libbpf's section "usdt/FILE:PROVIDER:NAME". */
#include <bpf/bpf.h>

#include "base/nearest.h"
#include "bpf/uprobe_link.h"
#include "kernel/btf_member.h"
#include "object/script.h"
#include "probe/user/attach.h"
#include "probe/user/semaphore.h"
#include "probe/user/usdt_spec.h"
#include "probe/user/user.h"
#include "symbols/usdt.h"

/* <bpf/usdt.bpf.h> finds a place's arguments in this map, under the place's cookie. */
#define SPECS_MAP "__bpf_usdt_specs"

static bool claims(const struct pl_probe *probe)
{
	return pl_probe_is(probe, "usdt") || pl_probe_section_target(probe, "usdt") ||
	       pl_probe_section_target(probe, "usdt.s");
}

/* Describes the site's arguments in the next free slot of @map, and gives that slot as @id. */
static bool store_spec(struct pl_probe_env *env, const struct pl_site *site, const struct pl_map *map, u32 *id,
		       GError **error)
{
	const struct pl_user_site *data = site->data;
	g_autofree char *counter = g_strdup_printf("usdt specs in %d", map->fd);
	g_autofree void *spec = pl_usdt_spec_new(site->probe->script->btf, map, data->locations, data->count);

	if (!spec)
		return pl_fail(error, PL_ERROR_UNSUPPORTED,
			       "%s was built with a <bpf/usdt.bpf.h> of another layout; build it with probelet",
			       site->probe->script_path);
	*id = GPOINTER_TO_UINT(g_datalist_get_data(&env->shared, counter));
	if (bpf_map_update_elem(map->fd, id, spec, BPF_ANY) < 0)
		return pl_fail_errno(error, errno, "cannot describe the arguments of %s; raise BPF_USDT_MAX_SPEC_CNT",
				     site->name);
	g_datalist_set_data(&env->shared, counter, GUINT_TO_POINTER(*id + 1));
	return true;
}

static bool attach(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	const struct pl_site *site = attachment->site;
	const struct pl_user_site *data = site->data;
	const struct pl_map *specs = site->probe->kind ? NULL : pl_script_map(site->probe->script, SPECS_MAP);
	u32 spec_id = 0;

	if (specs && !store_spec(env, site, specs, &spec_id, error))
		return false;
	for (u32 i = 0; i < data->probes->len; i++)
		g_array_index(data->probes, struct pl_uprobe, i).cookie = spec_id;
	return pl_user_attach(env, attachment, error);
}

static const struct pl_attach_method on_usdt = { .attach = attach };

static bool find_thread_pointer(const struct pl_probe_env *env, struct pl_location *location, GError **error)
{
	const struct btf *btf = env->kernel_btf;
	u32 thread;

	if (!pl_btf_member_offset(btf, pl_btf_struct(btf, "task_struct"), "thread", &thread) ||
	    !pl_btf_member_offset(btf, pl_btf_struct(btf, "thread_struct"), pl_machine.thread_pointer_member,
				  &location->thread_pointer))
		return pl_fail(error, PL_ERROR_UNSUPPORTED, "this kernel's types do not show a thread's own storage");
	location->thread_pointer += thread;
	return true;
}

static bool fits_libbpf(const struct pl_location *location)
{
	if (location->index != PL_NO_REGISTER || location->in_thread || location->bit_offset)
		return false;
	return !location->read_count || location->base != PL_NO_REGISTER;
}

static bool add_place(struct pl_user_probe *user, const char *wanted, const struct pl_usdt *usdt, GError **error)
{
	g_auto(GStrv) operands = pl_usdt_operands(usdt);
	bool is_macro = user->probe->kind;
	u32 offered = MIN(g_strv_length(operands), PL_USER_MAX_ARGUMENTS);
	u32 count = is_macro ? user->probe->argument_count : offered;
	struct pl_location locations[PL_USER_MAX_ARGUMENTS];

	if (count > offered)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s has %u arguments, and the probe takes %u", wanted, offered,
			       count);
	for (u32 i = 0; i < count; i++) {
		if (!pl_usdt_locate(user->binary, usdt, operands[i], &locations[i], error))
			return false;
		if (locations[i].in_thread && !find_thread_pointer(user->env, &locations[i], error))
			return false;
		if (!is_macro && !fits_libbpf(&locations[i]))
			return pl_fail(error, PL_ERROR_UNSUPPORTED,
				       "%s has an argument at '%s', which <bpf/usdt.bpf.h> cannot read; use USDT()",
				       wanted, operands[i]);
	}

	struct pl_site *site = pl_user_site_for(user, "usdt", wanted, locations, count);

	site->method = &on_usdt;
	site->attr.flags = pl_probe_section_target(user->probe, "usdt.s") ? BPF_F_SLEEPABLE : 0;
	if (!pl_user_site_add_instruction(site, usdt->address, usdt->semaphore, 0, error))
		return false;
	if (!usdt->semaphore)
		return true;
	return pl_semaphore_watch(user, usdt->semaphore, error);
}

static bool resolve_in_file(struct pl_user_probe *user, void *data, GError **error)
{
	const char *wanted = data;
	g_autoptr(GArray) all = pl_usdt_list(user->binary);
	g_auto(pl_nearest) nearest = { .wanted = wanted };
	bool found = false;

	for (u32 i = 0; i < all->len; i++) {
		const struct pl_usdt *usdt = &g_array_index(all, struct pl_usdt, i);
		g_autofree char *label = g_strconcat(usdt->provider, ":", usdt->name, NULL);

		if (strcmp(label, wanted) != 0)
			pl_nearest_offer(&nearest, label);
		else if (add_place(user, wanted, usdt, error))
			found = true;
		else
			return false;
	}
	if (!found)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s has no USDT probe '%s'%s", pl_binary_path(user->binary),
			       wanted, all->len ? pl_nearest_hint(&nearest) : ", nor any other");
	return true;
}

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	struct pl_user_probe user = { .env = env, .probe = probe };
	g_autofree char *file = g_strdup(probe->kind ? probe->target : strchrnul(probe->section, '/'));
	char *name = pl_user_cut_name(file), *provider = name ? pl_user_cut_name(file) : NULL;

	if (!provider)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "the probe does not say where it goes; write SEC(\"usdt/FILE:PROVIDER:NAME\")");

	g_autofree char *label = g_strconcat(provider, ":", name, NULL);

	return pl_user_resolve(&user, probe->kind ? file : file + 1, resolve_in_file, label, error);
}

const struct pl_probe_ops pl_probe_usdt = { .claims = claims, .resolve = resolve };
