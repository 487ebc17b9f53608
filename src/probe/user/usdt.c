/* USDT, and libbpf's section "usdt/FILE:PROVIDER:NAME". */
#include <bpf/bpf.h>

#include "base/nearest.h"
#include "bpf/uprobe_link.h"
#include "kernel/btf_member.h"
#include "object/script.h"
#include "probe/lists.h"
#include "probe/user/attach.h"
#include "probe/user/semaphore.h"
#include "probe/user/usdt_spec.h"
#include "probe/user/user.h"
#include "spec/user_target.h"
#include "symbols/usdt.h"
#include "probe/user/capture.h"
#include "base/glob.h"
#include "runtime/shared.h"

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
	if (!pl_user_site_add_instruction(site, usdt->address, usdt->semaphore, 0, NULL, error))
		return false;
	if (!usdt->semaphore)
		return true;
	return pl_semaphore_watch(user, usdt->semaphore, error);
}

static bool describe_arguments(struct pl_user_probe *user, const struct pl_usdt *usdt, GArray *variables,
			       GError **error)
{
	g_auto(GStrv) operands = pl_usdt_operands(usdt);
	struct pl_location location;

	for (u32 i = 0; operands[i]; i++) {
		g_autofree char *name = g_strdup_printf("arg%u", i);

		if (!pl_usdt_locate(user->binary, usdt, operands[i], &location, error) ||
		    (location.in_thread && !find_thread_pointer(user->env, &location, error)))
			return false;

		struct pl_source_type *type = pl_source_integer(pl_user_types(user), MAX(location.bit_size / 8, 1),
								location.is_signed, PL_HINT_NONE);

		pl_variable_add_piece(pl_variables_add(variables, name, type), 0, type->size, location, false);
	}
	return true;
}

static const char *name_in_glob(const char *wanted, const struct pl_usdt *usdt)
{
	return pl_glob_has_wildcards(wanted) ? usdt->name : NULL;
}

/* For usdt:FILE:PROVIDER:NAME. @matches has a const struct pl_usdt * for each place. */
static bool capture_places(struct pl_user_probe *user, const char *wanted, const GPtrArray *matches, GError **error)
{
	g_autoptr(GArray) places = pl_captured_places_new();
	struct pl_site *site = pl_user_capture_site(user, "usdt", wanted);

	for (guint i = 0; i < matches->len; i++) {
		const struct pl_usdt *usdt = matches->pdata[i];
		const struct pl_captured_place place = { .function = g_strconcat(usdt->provider, ":", usdt->name, NULL),
							 .variables = pl_variables_new() };

		g_array_append_val(places, place);
		if (!describe_arguments(user, usdt, place.variables, error))
			return false;
	}
	pl_capture_places(user->env, user->probe->capture, places);
	for (guint i = 0; i < matches->len; i++) {
		const struct pl_captured_place *place = &g_array_index(places, struct pl_captured_place, i);
		const struct pl_usdt *usdt = matches->pdata[i];

		pl_site_add_plan(site, place, &(struct pl_plan_source){ .variables = place->variables });
		if (!pl_user_site_add_instruction(site, usdt->address, usdt->semaphore, PL_COOKIE(place->number, 0),
						  name_in_glob(wanted, usdt), error))
			return false;
	}
	for (guint i = 0; i < matches->len; i++) {
		const struct pl_usdt *usdt = matches->pdata[i];

		if (usdt->semaphore && !pl_semaphore_watch(user, usdt->semaphore, error))
			return false;
	}
	return true;
}

static bool resolve_in_file(struct pl_user_probe *user, void *data, GError **error)
{
	const char *wanted = data;
	g_autoptr(GArray) all = pl_usdt_list(user->binary);
	g_auto(pl_nearest) nearest = { .wanted = wanted };
	g_autoptr(GPtrArray) matches = g_ptr_array_new();

	for (u32 i = 0; i < all->len; i++) {
		const struct pl_usdt *usdt = &g_array_index(all, struct pl_usdt, i);
		g_autofree char *label = g_strconcat(usdt->provider, ":", usdt->name, NULL);

		if (user->probe->capture ? pl_glob_match_string(wanted, label) : strcmp(label, wanted) == 0)
			g_ptr_array_add(matches, (void *)usdt);
		else
			pl_nearest_offer(&nearest, label);
	}
	if (!matches->len)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s has no USDT probe '%s'%s", pl_binary_path(user->binary),
			       wanted, all->len ? pl_nearest_hint(&nearest) : ", nor any other");
	if (user->probe->capture)
		return capture_places(user, wanted, matches, error);
	if (!pl_list_takes_place(user->env, user->probe, "%p %s", (void *)user->binary, wanted))
		return true;
	for (guint i = 0; i < matches->len; i++)
		if (!add_place(user, wanted, matches->pdata[i], error))
			return false;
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
