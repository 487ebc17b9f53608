#include "probe/user/user.h"

#include <sys/stat.h>

#include "arch/instruction.h"
#include "bpf/uprobe_link.h"
#include "object/object.h"
#include "object/script.h"
#include "probe/user/attach.h"
#include "probe/user/targets.h"
#include "probe/user/variables.h"

#define ANY_FILE "*"

static char *key_of(const struct stat *file)
{
	return g_strdup_printf("binary %ju %ju", (uintmax_t)file->st_dev, (uintmax_t)file->st_ino);
}

bool pl_user_probes_file(struct pl_probe_env *env, const char *path)
{
	struct stat status;
	g_autofree char *key = stat(path, &status) ? NULL : key_of(&status);

	return key && g_datalist_get_data(&env->shared, key);
}

/* Takes @binary. A file is opened once for the whole session, so that its symbols are read once. */
static struct pl_binary *share(struct pl_probe_env *env, struct pl_binary *binary)
{
	struct stat status = { 0 };

	fstat(pl_binary_fd(binary), &status);

	g_autofree char *key = key_of(&status);

	if (g_datalist_get_data(&env->shared, key))
		pl_binary_free(binary);
	else
		g_datalist_set_data_full(&env->shared, key, binary, (GDestroyNotify)pl_binary_free);
	return g_datalist_get_data(&env->shared, key);
}

/* The file whose @function the targets' programs call, as far as they are known. NULL leaves it to the C library. */
static struct pl_binary *find_provider(struct pl_probe_env *env, const char *function)
{
	const struct pl_program_files *files = pl_user_target_files(env);
	struct pl_binary *provider = pl_program_files_exporter(files, function);

	/* A static program exports nothing. */
	if (!provider && files->binaries->len && !files->missing)
		provider = files->binaries->pdata[0];
	return provider ? pl_binary_reopen(provider) : NULL;
}

static GPtrArray *find_binaries(struct pl_probe_env *env, const char *name, const char *function, GError **error)
{
	g_autoptr(GArray) family = pl_user_target_processes(env, false);
	g_autoptr(GPtrArray) binaries = g_ptr_array_new();

	if (strcmp(name, ANY_FILE) == 0 && function) {
		struct pl_binary *provider = find_provider(env, function);

		if (!provider)
			return find_binaries(env, "libc", NULL, error);
		g_ptr_array_add(binaries, share(env, provider));
		return g_steal_pointer(&binaries);
	}
	for (u32 i = 0; i < family->len; i++) {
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
	return true;
}

static void choose_links(struct pl_user_probe *user)
{
	/* A program array takes programs of one attach type, and has the plain one from when the script was loaded. */
	const struct pl_script *script = user->probe->script;
	bool has_tail_calls = script && pl_object_calls_helper(script->object, BPF_FUNC_tail_call);

	user->owner = user->env->call_owners++;
	user->has_multi_links = !has_tail_calls && pl_uprobe_has(PL_ATTACH_UPROBE_MULTI);
	user->has_sessions = user->has_multi_links && user->is_return && pl_uprobe_has(PL_ATTACH_UPROBE_SESSION);
	user->is_confined = !user->probe->any_task && pl_user_can_confine(user->env, user->has_multi_links);
}

bool pl_user_resolve(struct pl_user_probe *user, const char *name, pl_user_resolve_fn resolve, void *data,
		     GError **error)
{
	g_autoptr(GPtrArray) binaries = find_binaries(user->env, name, user->function, error);
	GPtrArray *sites = user->probe->sites;

	if (!binaries)
		return false;
	choose_links(user);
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
	return true;
}

struct pl_source_types *pl_user_types(const struct pl_user_probe *user)
{
	g_autofree char *key = g_strdup_printf("types of %p", (void *)user->binary);
	GData **shared = &user->env->shared;

	if (!g_datalist_get_data(shared, key))
		g_datalist_set_data_full(shared, key,
					 pl_source_types_new(user->env->types, pl_binary_dwarf(user->binary), NULL),
					 (GDestroyNotify)pl_source_types_free);
	return g_datalist_get_data(shared, key);
}

struct pl_location pl_user_entry_sp(const struct pl_user_probe *user, const struct pl_place *place)
{
	struct pl_location location = pl_location_of_register(pl_machine.sp);
	struct pl_place late = *place;

	late.address = place->late_address;
	if (late.address)
		pl_entry_stack_pointer(user->binary, &late, &location);
	/* The kernel's return probe runs once the return address is off the stack. */
	if (user->role == PL_CALL_ROLE_KERNEL_RETURN || user->role == PL_CALL_ROLE_SESSION)
		location.addend = -(s64)pl_machine.stack_arguments;
	return location;
}

const char *pl_user_holder(const struct pl_user_probe *user, const struct pl_place *place)
{
	return place->symbol ? pl_symbol_readable(pl_binary_symbols(user->binary), place->symbol) : "?";
}

static void free_site(void *data)
{
	struct pl_user_site *user_site = data;

	g_array_unref(user_site->probes);
	g_clear_pointer(&user_site->parts, g_array_unref);
	g_free(user_site->place);
	g_free(user_site);
}

/* A body that reads the registers at a return instruction gets them as they will be after it. */
static void fetch(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	const struct pl_user_site *data = site->data;

	if (site->fakes_context) {
		pl_asm_mov(code, BPF_REG_1, BPF_REG_8);
		pl_asm_mov(code, BPF_REG_2, BPF_REG_6);
		pl_asm_set(code, BPF_REG_3, site->scratch_size);
		pl_asm_call(code, context->routines->copy_returned_registers);
		pl_asm_mov(code, BPF_REG_6, BPF_REG_8);
	}
	if (data->fetch)
		data->fetch(site, code, context);
	else
		pl_asm_mov(code, BPF_REG_1, BPF_REG_6);
}

static struct pl_site *add_site(const struct pl_user_probe *user, enum pl_call_role role, const char *kind,
				const char *place)
{
	g_autofree char *file = g_path_get_basename(pl_binary_path(user->binary));
	struct pl_site *site = pl_site_add(user->probe, &pl_attach_uprobes, "%s:%s:%s", kind, file, place);
	struct pl_user_site *data = g_new(struct pl_user_site, 1);

	*data = (struct pl_user_site){
		.binary = user->binary,
		.place = g_strdup(place),
		.probes = g_array_new(false, false, sizeof(struct pl_uprobe)),
		.is_glob = user->is_glob,
		.is_confined = user->is_confined,
		.roots_only = user->env->roots_only,
	};
	site->call = (struct pl_call_site){
		.role = role,
		.owner = user->owner,
		.in_go = pl_binary_is_go(user->binary),
		.functions = g_array_new(false, false, sizeof(u64)),
	};
	site->attr.type = BPF_PROG_TYPE_KPROBE;
	site->attr.attach_type = user->has_multi_links ? PL_ATTACH_UPROBE_MULTI : 0;
	site->preemptible = user->env->preemption.is_on;
	site->reentrant = true;
	site->fetch = fetch;
	site->data = data;
	site->free_data = free_site;
	return site;
}

struct pl_site *pl_user_site_add(const struct pl_user_probe *user, const char *kind, const char *place)
{
	struct pl_site *site = add_site(user, user->role, kind, place);

	if (user->role == PL_CALL_ROLE_SESSION) {
		site->attr.attach_type = PL_ATTACH_UPROBE_SESSION;
		site->result = PL_SESSION_DECLINES;
	}
	if (user->role == PL_CALL_ROLE_RETURN && user->probe->reads_context) {
		site->fakes_context = true;
		site->scratch_size = pl_machine.registers_size;
	}
	return site;
}

struct pl_site *pl_user_follower(const struct pl_user_probe *user)
{
	for (u32 i = 0; i < user->probe->sites->len; i++) {
		struct pl_site *site = user->probe->sites->pdata[i];
		const struct pl_user_site *data = site->data;

		if (data->binary == user->binary && site->call.role == PL_CALL_ROLE_FOLLOWER)
			return site;
	}
	return add_site(user, PL_CALL_ROLE_FOLLOWER, "calls", user->probe->function);
}

static void fetch_arguments(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	const struct pl_user_site *data = site->data;
	s16 slot = pl_asm_alloc(code, 8 * site->probe->argument_count);

	if (data->parts)
		pl_fetch_variable_parts(site, code, context, data->parts, slot);
	pl_fetch_arguments_to(site, code, context, data->locations, data->count, slot);
}

static bool fetches(const struct pl_site *site, const struct pl_user_fetch *fetch)
{
	const struct pl_user_site *data = site->data;

	if (fetch->count != data->count || fetch->is_late != site->call.is_late)
		return false;
	if (fetch->is_late && !pl_location_equal(&fetch->entry_sp, &site->call.entry_sp))
		return false;
	for (u32 i = 0; i < data->count; i++)
		if (!pl_location_equal(&data->locations[i], &fetch->locations[i]))
			return false;
	return pl_variable_parts_equal(data->parts, fetch->parts);
}

struct pl_site *pl_user_site_with(const struct pl_user_probe *user, const char *kind, const char *place,
				  const struct pl_user_fetch *fetch)
{
	for (u32 i = 0; i < user->probe->sites->len; i++) {
		struct pl_site *site = user->probe->sites->pdata[i];
		const struct pl_user_site *data = site->data;

		if (data->binary == user->binary && site->call.role == user->role && !site->runs_only_fetch &&
		    !g_strcmp0(data->place, place) && fetches(site, fetch))
			return site;
	}

	struct pl_site *site = pl_user_site_add(user, kind, place);
	struct pl_user_site *data = site->data;

	for (data->count = 0; data->count < fetch->count; data->count++)
		data->locations[data->count] = fetch->locations[data->count];
	data->parts = fetch->parts ? g_array_ref(fetch->parts) : NULL;
	data->fetch = user->probe->kind ? fetch_arguments : NULL;
	site->call.is_late = fetch->is_late;
	site->call.entry_sp = fetch->entry_sp;
	return site;
}

struct pl_site *pl_user_site_for(const struct pl_user_probe *user, const char *kind, const char *place,
				 const struct pl_location *locations, u32 count)
{
	return pl_user_site_with(user, kind, place, &(struct pl_user_fetch){ .locations = locations, .count = count });
}

static void free_trap(void *data)
{
	g_free(((struct pl_trap *)data)->function);
	g_free(data);
}

static void add_trap(struct pl_site *site, u64 address, const struct pl_uprobe *probe, const char *function)
{
	const struct pl_user_site *data = site->data;
	size_t size = 0;
	const u8 *code = pl_binary_bytes_at(data->binary, address, &size);
	struct pl_trap *trap = g_new(struct pl_trap, 1);

	*trap = (struct pl_trap){
		.cookie = probe->cookie,
		.offset = probe->offset,
		.is_emulated = code && pl_machine.code->is_emulated_by_probe(code, size),
		.function = g_strdup(function),
	};
	if (!site->traps)
		site->traps = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_trap);
	g_hash_table_replace(site->traps, &trap->cookie, trap);
}

bool pl_user_site_add_instruction(struct pl_site *site, u64 address, u64 semaphore, u64 cookie, const char *function,
				  GError **error)
{
	struct pl_user_site *data = site->data;
	struct pl_uprobe probe = { .cookie = cookie };

	if (!pl_binary_offset_of(data->binary, address, &probe.offset) ||
	    (semaphore && !pl_binary_offset_of(data->binary, semaphore, &probe.semaphore)))
		return pl_fail(error, PL_ERROR_DATA,
			       "%s does not hold the contents of %s; if it is a debug file, name the program itself",
			       pl_binary_path(data->binary), site->name);
	g_array_append_val(data->probes, probe);
	add_trap(site, address, &probe, function);
	return true;
}
