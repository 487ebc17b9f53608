#include "probe/user/attach.h"

#include <unistd.h>

#include "bpf/link_pool.h"
#include "bpf/uprobe_link.h"
#include "probe/user/targets.h"
#include "probe/user/user.h"

#include "runtime/shared.h"

struct attacher {
	struct pl_probe_env *env;
	const struct pl_site *site;
	const struct pl_user_site *data;
	struct pl_link_pool *pool;
	struct pl_uprobe_request request;
	GArray *accepted; /* struct pl_uprobe: those that the kernel has taken */
};

static struct pl_link_pool *choose_pool(struct pl_probe_env *env)
{
	/* Where a removal may stall, one pool for all sites bounds the wait once. */
	if (env->preemption.is_on)
		return pl_link_pool_share(&env->shared, "uprobe links", true);
	return pl_link_pool_new(false);
}

static const char *function_of(const struct attacher *attacher, const struct pl_uprobe *probe)
{
	struct pl_symbol_table *symbols = pl_binary_symbols(attacher->data->binary);
	u64 address = 0;

	pl_binary_address_of(attacher->data->binary, probe->offset, &address);
	if (attacher->site->call.role != PL_CALL_ROLE_NONE)
		address += PL_COOKIE_DISTANCE(probe->cookie);

	const struct pl_symbol *symbol = pl_symbol_table_at(symbols, address);

	return symbol ? pl_symbol_readable(symbols, symbol) : attacher->site->name;
}

/* The rest of a glob goes on without that function. */
static bool refuse_instruction(const struct attacher *attacher, const struct pl_uprobe *probe, GError **error)
{
	g_autofree char *text = g_strdup_printf(
		"cannot probe %s%s in %s: the kernel refuses a probe on that kind of instruction, such as an atomic one",
		attacher->site->call.role == PL_CALL_ROLE_NONE ? "a place inside " : "", function_of(attacher, probe),
		pl_binary_path(attacher->data->binary));

	if (!attacher->data->is_glob)
		return pl_fail(error, PL_ERROR_UNSUPPORTED, "%s; probe another place, with FUNCTION+OFFSET", text);
	pl_note(attacher->env->notes, "%s", text);
	return true;
}

/* The kernel does not say which of a link's instructions it refuses, so a refused link is halved. */
static bool link_range(struct attacher *attacher, const struct pl_uprobe *probes, u32 count, GError **error)
{
	g_autoptr(GError) failure = NULL;

	if (!count || pl_probe_env_interrupted(attacher->env))
		return true;
	if (count == 1 || attacher->request.attach_type) {
		int link = pl_uprobe_attach(&attacher->request, probes, count, &failure);

		if (link >= 0) {
			g_array_append_val(attacher->pool->links, link);
			g_array_append_vals(attacher->accepted, probes, count);
			return true;
		}
		/* A target may end at any moment. */
		if (errno == ESRCH)
			return true;
		if (!pl_uprobe_is_bad_instruction(errno)) {
			g_propagate_prefixed_error(error, g_steal_pointer(&failure),
						   "cannot attach %s: ", attacher->site->name);
			return false;
		}
		if (count == 1)
			return refuse_instruction(attacher, probes, error);
	}
	if (!link_range(attacher, probes, count / 2, error))
		return false;
	return link_range(attacher, probes + count / 2, count - count / 2, error);
}

static bool link_all(struct attacher *attacher, const GArray *probes, pid_t pid, GError **error)
{
	attacher->request.pid = pid;
	/* This process gets a link only to have the instructions checked. */
	attacher->request.is_return = attacher->site->call.role == PL_CALL_ROLE_KERNEL_RETURN && pid != getpid();
	return link_range(attacher, (const struct pl_uprobe *)(void *)probes->data, probes->len, error);
}

static int own_returns_last(const void *left, const void *right)
{
	const struct pl_uprobe *a = left, *b = right;

	return !!(a->cookie & PL_COOKIE_OWN) - !!(b->cookie & PL_COOKIE_OWN);
}

bool pl_user_attach(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	const struct pl_site *site = attachment->site;
	const struct pl_user_site *data = site->data;
	g_autoptr(GArray) accepted = g_array_new(false, false, sizeof(struct pl_uprobe));
	struct attacher attacher = {
		.env = env,
		.site = site,
		.data = data,
		.pool = choose_pool(env),
		.request = {
			.program = attachment->program_fd,
			.file = pl_binary_fd(data->binary),
			.attach_type = site->attr.attach_type,
		},
		.accepted = accepted,
	};

	attachment->state = attacher.pool;
	attachment->free_state = (GDestroyNotify)pl_link_pool_unref;
	/* The last to be attached runs first, and a function returns before the one that jumped to it. */
	if (pl_site_is_user_return(site))
		g_array_sort(data->probes, own_returns_last);
	if (!data->is_confined)
		return link_all(&attacher, data->probes, 0, error);
	/* The kernel checks an instruction only for a process that has it mapped, which a target need not yet. */
	if (!link_all(&attacher, data->probes, getpid(), error))
		return false;

	g_autoptr(GArray) checked = g_array_copy(accepted);
	g_autoptr(GArray) processes = pl_user_target_processes(env, data->roots_only);

	env->misses_new_processes |= !data->roots_only;
	for (guint i = 0; i < processes->len; i++)
		if (!link_all(&attacher, checked, g_array_index(processes, pid_t, i), error))
			return false;
	return true;
}

const struct pl_attach_method pl_attach_uprobes = { .attach = pl_user_attach };
