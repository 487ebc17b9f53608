#include "instance/timers.h"

/* Whether @function, or one that it calls, has a call of the helper @id. */
static bool reaches(const struct pl_asm *function, u32 id, GHashTable *visited)
{
	if (!g_hash_table_add(visited, (void *)function))
		return false;
	for (guint i = 0; i < function->ops->len; i++) {
		const struct pl_asm *callee = g_array_index(function->ops, struct pl_op, i).callee;

		if (callee && reaches(callee, id, visited))
			return true;
	}
	return pl_asm_calls(function, id, ~0U);
}

static bool makes_call(const struct pl_probe *probe, u32 id)
{
	g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);

	return reaches(probe->body, id, visited);
}

static bool uses(const struct pl_probe *probe, enum pl_call call, const struct pl_declared *timer)
{
	return makes_call(probe, PL_CALL_ID(call, timer->declaration->head.number));
}

bool pl_probe_starts_timer(const struct pl_probe *probe, const struct pl_declared *timer)
{
	return uses(probe, PL_CALL_TIMER_START, timer);
}

/* Adds the functions whose entries @probe has to @started. False if it has none, or if one is there already. */
static bool add_entries(const struct pl_probe *probe, GHashTable *started)
{
	guint before = g_hash_table_size(started);

	for (guint i = 0; i < probe->sites->len; i++) {
		const struct pl_call_site *call = &((struct pl_site *)probe->sites->pdata[i])->call;

		for (guint j = 0; call->role == PL_CALL_ROLE_ENTRY && j < call->functions->len; j++)
			if (!g_hash_table_add(started, &g_array_index(call->functions, u64, j)))
				return false;
	}
	return g_hash_table_size(started) > before;
}

static bool returns_only_from(const struct pl_probe *probe, GHashTable *started)
{
	for (guint i = 0; i < probe->sites->len; i++) {
		const struct pl_site *site = probe->sites->pdata[i];

		if (site->call.role == PL_CALL_ROLE_FOLLOWER)
			continue;
		if (!pl_site_is_user_return(site))
			return false;
		for (guint j = 0; j < site->call.functions->len; j++)
			if (!g_hash_table_contains(started, &g_array_index(site->call.functions, u64, j)))
				return false;
	}
	return true;
}

bool pl_probes_enclose_calls(const GPtrArray *probes, u32 start, u32 stop)
{
	g_autoptr(GHashTable) started = g_hash_table_new(g_int64_hash, g_int64_equal);

	for (guint i = 0; i < probes->len; i++)
		if (makes_call(probes->pdata[i], start) && !add_entries(probes->pdata[i], started))
			return false;
	for (guint i = 0; i < probes->len; i++)
		if (makes_call(probes->pdata[i], stop) && !returns_only_from(probes->pdata[i], started))
			return false;
	return true;
}

static bool is_used_only_in_go(const GPtrArray *probes, const struct pl_declared *timer)
{
	for (guint i = 0; i < probes->len; i++) {
		const struct pl_probe *probe = probes->pdata[i];

		if (!uses(probe, PL_CALL_TIMER_START, timer) && !uses(probe, PL_CALL_TIMER_STOP, timer))
			continue;
		for (guint j = 0; j < probe->sites->len; j++)
			if (!((struct pl_site *)probe->sites->pdata[j])->call.in_go)
				return false;
	}
	return true;
}

static bool is_used(const GPtrArray *probes, const struct pl_declared *timer)
{
	for (guint i = 0; i < probes->len; i++)
		if (uses(probes->pdata[i], PL_CALL_TIMER_START, timer))
			return true;
	return false;
}

enum pl_timer_scope pl_timer_scope_of(const struct pl_instance *instance, const struct pl_declared *timer)
{
	u32 number = timer->declaration->head.number;

	if (!is_used(instance->probes, timer))
		return PL_TIMER_OF_THREAD;
	if (pl_probes_enclose_calls(instance->probes, PL_CALL_ID(PL_CALL_TIMER_START, number),
				    PL_CALL_ID(PL_CALL_TIMER_STOP, number)))
		return PL_TIMER_OF_CALL;
	return is_used_only_in_go(instance->probes, timer) ? PL_TIMER_OF_GOROUTINE : PL_TIMER_OF_THREAD;
}
