#include "probe/env.h"

#include <bpf/btf.h>

#include "base/thread.h"
#include "bpf/features.h"
#include "bpf/warm_up.h"
#include "compile/kernel_types.h"
#include "kernel/rights.h"
#include "kernel/tracefs.h"

static void *read_kernel_btf(void *unused)
{
	return pl_kernel_types_read(NULL);
}

static void await_kernel_btf(struct pl_probe_env *env)
{
	if (env->btf_reader)
		env->kernel_btf = g_thread_join(g_steal_pointer(&env->btf_reader));
}

const struct btf *pl_probe_env_kernel_btf(struct pl_probe_env *env, GError **error)
{
	await_kernel_btf(env);
	/* If the thread has failed, a second try says why. */
	if (!env->kernel_btf)
		env->kernel_btf = pl_kernel_types_read(error);
	return env->kernel_btf;
}

static void choose_hooks(struct pl_probe_env *env)
{
	g_autoptr(GError) why = NULL;
	u32 id;

	pl_preemption_find(&env->preemption, env->kernel_btf);
	if (!env->preemption.in_tracepoints)
		return;
	env->avoids_raw_tracepoints = pl_tracefs_id(env->tracefs, "raw_syscalls", "sys_enter", &id, &why);
	if (why)
		pl_note(env->notes,
			"this kernel preempts probes, and the hooks that then miss nothing are out of reach; what is missed counts as lost\n%s",
			why->message);
}

bool pl_probe_env_begin(struct pl_probe_env *env, GError **error)
{
	if (env->is_prepared)
		return true;
	if (!pl_rights_check_bpf(error))
		return false;
	if (!env->warm_up)
		env->warm_up = pl_warm_up_tracepoints();
	if (!env->kernel_btf && !env->btf_reader)
		env->btf_reader = pl_thread_new(read_kernel_btf, NULL);
	return true;
}

bool pl_probe_env_prepare(struct pl_probe_env *env, GError **error)
{
	if (env->is_prepared)
		return true;
	if (!pl_probe_env_begin(env, error) || !pl_probe_env_kernel_btf(env, error))
		return false;
	choose_hooks(env);
	env->is_prepared = true;
	return true;
}

bool pl_probe_env_try(struct pl_probe_env *env)
{
	if (env->is_prepared)
		return true;
	return pl_rights_check_bpf(NULL) && pl_features_are_usable() && pl_probe_env_prepare(env, NULL);
}

GHashTable *pl_probe_env_table(struct pl_probe_env *env, const char *name)
{
	if (!g_datalist_get_data(&env->shared, name))
		g_datalist_set_data_full(&env->shared, name,
					 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
					 (GDestroyNotify)g_hash_table_unref);
	return g_datalist_get_data(&env->shared, name);
}

void pl_probe_env_end_setup(struct pl_probe_env *env)
{
	if (env->is_prepared)
		pl_preemption_end_trial(&env->preemption);
	g_clear_pointer(&env->warm_up, pl_warm_up_end);
	g_datalist_clear(&env->shared);
	await_kernel_btf(env);
	g_clear_pointer(&env->kernel_btf, btf__free);
}
