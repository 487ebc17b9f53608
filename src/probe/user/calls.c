#include "probe/user/calls.h"

#include <sys/stat.h>

#include "arch/instruction.h"
#include "object/object.h"
#include "object/script.h"
#include "probe/capture.h"
#include "probe/user/kernel_return.h"

#include "runtime/shared.h"

#define EDGE(edges, i) (&g_array_index(edges, struct pl_edge, i))
#define RETURN(flow, i) (&g_array_index((flow)->returns, struct pl_return, i))
#define TAIL_JUMP(flow, i) (&g_array_index((flow)->tail_jumps, struct pl_tail_jump, i))

/* One function, as it is added to a probe. */
struct function {
	struct pl_user_probe *user;
	const struct pl_place *place;
	const struct pl_flow *flow;
	pl_user_site_fn site_for;
	void *data;
};

/* A function whose code cannot all be read is one unknown tail call, from its first instruction on. */
static struct pl_flow *read_flow(const struct pl_user_probe *user, const struct pl_place *place)
{
	bool awaits_return = user->probe->capture && user->probe->capture->returns;
	struct pl_flow *flow = pl_flow_new(user->binary, place->address, user->is_return || awaits_return);

	if (flow->is_incomplete) {
		g_array_set_size(flow->returns, 0);
		g_array_set_size(flow->tail_jumps, 0);
		g_array_set_size(flow->tail_edges, 0);
		g_array_append_vals(flow->tail_jumps, &(struct pl_tail_jump){ .address = place->address }, 1);
	}
	return flow;
}

static bool is_broken_by_probe(const struct pl_user_probe *user, u64 address)
{
	size_t size = 0;
	const u8 *code = pl_binary_bytes_at(user->binary, address, &size);

	return pl_machine.code->is_broken_by_probe && pl_machine.code->is_broken_by_probe(code, size);
}

static char *return_obstacle(const struct pl_user_probe *user, const struct pl_place *place, const struct pl_flow *flow)
{
	for (guint i = 0; i < flow->tail_jumps->len; i++) {
		struct pl_linked_function callee = TAIL_JUMP(flow, i)->callee;

		if (flow->is_incomplete && pl_uses_return_address(place->symbol->name))
			callee.name = place->symbol->name;

		g_autofree char *danger = pl_kernel_return_judge(user, &callee).obstacle;
		g_autofree char *cause = NULL;

		if (!danger)
			continue;
		if (flow->is_incomplete)
			cause = g_strdup("not all of its code can be decoded");
		else if (callee.name)
			cause = g_strdup_printf("it ends in a jump to %s", callee.name);
		else
			cause = g_strdup("it ends in a jump through a pointer");
		return g_strdup_printf("%s, so only the kernel's return probe would see it return, and that %s\n"
				       "probe its caller or its callee instead, or accept the risk with --unsafe",
				       cause, danger);
	}
	return NULL;
}

char *pl_user_call_obstacle(const struct pl_user_probe *user, const struct pl_place *place)
{
	g_autoptr(pl_flow) flow = place->is_entry ? read_flow(user, place) : NULL;
	bool is_broken = is_broken_by_probe(user, place->address);

	for (guint i = 0; flow && i < flow->back_edges->len; i++)
		is_broken |= is_broken_by_probe(user, EDGE(flow->back_edges, i)->not_taken);
	if (is_broken && !user->env->allow_unsafe)
		return g_strdup("the kernel would take a probed vector instruction for a jump, and break the program\n"
				"probe a later instruction, with FUNCTION+OFFSET");
	return flow && user->is_return ? return_obstacle(user, place, flow) : NULL;
}

static bool add_instruction(const struct function *function, struct pl_site *site, u64 address, u64 flags,
			    GError **error)
{
	const struct pl_user_probe *user = function->user;
	u64 entry = function->place->address;
	u64 cookie = PL_COOKIE(user->probe->capture ? user->plan_number : entry, entry - address) | flags;
	const char *name =
		function->place->is_entry ? pl_user_holder(user, function->place) : pl_place_function(function->place);

	return pl_user_site_add_instruction(site, address, 0, cookie, user->is_glob ? name : NULL, error);
}

/* Tells the function from all others of the run. */
static u64 identity_of(const struct function *function)
{
	struct stat status = { 0 };

	fstat(pl_binary_fd(function->user->binary), &status);
	return (u64)status.st_ino << 32 ^ function->place->address;
}

static struct pl_site *site_in_role(const struct function *function, enum pl_call_role role, GError **error)
{
	function->user->role = role;

	struct pl_site *site = function->site_for(function->user, function->place, function->data, error);
	u64 identity = identity_of(function);

	if (site)
		g_array_append_val(site->call.functions, identity);
	return site;
}

static void add_flags(GHashTable *places, u64 address, u64 flags)
{
	void *key = GSIZE_TO_POINTER(address);

	if (address)
		g_hash_table_insert(places, key,
				    GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(places, key)) | flags));
}

/* An edge announces the next hit of its target. If it is not taken, the next instruction withdraws that. */
static void add_edge(GHashTable *places, const struct pl_edge *edge)
{
	add_flags(places, edge->address, PL_COOKIE_EDGE);
	add_flags(places, edge->not_taken, PL_COOKIE_NOT_TAKEN);
}

static bool can_watch_target(const struct function *function, u64 target)
{
	const GArray *edges = function->flow->tail_edges;

	for (guint i = 0; i < edges->len; i++)
		if (EDGE(edges, i)->target == target && is_broken_by_probe(function->user, EDGE(edges, i)->not_taken))
			return false;
	return !is_broken_by_probe(function->user, target);
}

/* One instruction can be several of these things, and the follower must then take them in order. */
static bool watch_edges(const struct function *function, GError **error)
{
	const struct pl_flow *flow = function->flow;
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
	GHashTableIter iterator;
	void *address, *flags;

	for (guint i = 0; i < flow->back_edges->len; i++)
		add_edge(places, EDGE(flow->back_edges, i));
	for (guint i = 0; function->user->is_return && i < flow->tail_edges->len; i++) {
		if (can_watch_target(function, EDGE(flow->tail_edges, i)->target)) {
			add_edge(places, EDGE(flow->tail_edges, i));
			add_flags(places, EDGE(flow->tail_edges, i)->target, PL_COOKIE_SHARED_ENTRY);
		}
	}
	for (g_hash_table_iter_init(&iterator, places); g_hash_table_iter_next(&iterator, &address, &flags);)
		if (!add_instruction(function, pl_user_follower(function->user), GPOINTER_TO_SIZE(address),
				     GPOINTER_TO_SIZE(flags), error))
			return false;
	return true;
}

static bool add_entry(const struct function *function, struct pl_site *site, GError **error)
{
	bool has_loops = function->flow->back_edges->len > 0;

	site->call.has_loops |= has_loops;
	if (!add_instruction(function, site, function->place->address, has_loops ? PL_COOKIE_LOOPS : 0, error))
		return false;
	return watch_edges(function, error);
}

/*
 * At a return instruction, the context can be made to look as it will afterwards, but not for the kernel's helpers. A
 * program that needs it for those gets the kernel's return probe there, for the time of that one instruction.
 */
static bool needs_returned_context(const struct pl_user_probe *user)
{
	if (!user->probe->script || pl_binary_is_go(user->binary))
		return false;

	const struct pl_object *object = user->probe->script->object;

	if (pl_object_calls_helper(object, BPF_FUNC_get_stack) || pl_object_calls_helper(object, BPF_FUNC_get_stackid))
		return true;
	return user->probe->reads_context && (pl_object_calls_helper(object, BPF_FUNC_get_func_ip) ||
					      pl_object_calls_helper(object, BPF_FUNC_tail_call));
}

static enum pl_call_role kernel_return_role(const struct pl_user_probe *user)
{
	return user->has_sessions ? PL_CALL_ROLE_SESSION : PL_CALL_ROLE_KERNEL_RETURN;
}

static bool add_returns(const struct function *function, GError **error)
{
	const struct pl_flow *flow = function->flow;
	bool by_kernel = needs_returned_context(function->user);
	struct pl_site *site =
		site_in_role(function, by_kernel ? kernel_return_role(function->user) : PL_CALL_ROLE_RETURN, error);

	if (!site)
		return false;
	for (guint i = 0; i < flow->returns->len; i++) {
		const struct pl_return *one = RETURN(flow, i);

		if (!add_instruction(function, site, one->address, one->is_own ? PL_COOKIE_OWN : 0, error))
			return false;
	}
	return true;
}

static bool add_tail_jumps(const struct function *function, GError **error)
{
	const struct pl_flow *flow = function->flow;

	if (!flow->tail_jumps->len)
		return true;

	struct pl_site *site = site_in_role(function, kernel_return_role(function->user), error);

	if (!site)
		return false;
	for (guint i = 0; i < flow->tail_jumps->len; i++) {
		const struct pl_tail_jump *jump = TAIL_JUMP(flow, i);
		bool only_known = pl_kernel_return_judge(function->user, &jump->callee).only_known_programs;

		if (!add_instruction(function, site, jump->address, only_known ? PL_COOKIE_KNOWN_PROGRAMS : 0, error))
			return false;
	}
	return true;
}

static u32 tail_flags_of(const struct pl_flow *flow)
{
	return (flow->tail_edges->len ? PL_PLACE_HAS_TAIL_CALLS : 0) |
	       (flow->tail_jumps->len ? PL_PLACE_HAS_TAIL_CALLS | PL_PLACE_HIDES_CALLER : 0);
}

bool pl_user_add_place(struct pl_user_probe *user, const struct pl_place *place, pl_user_site_fn site_for, void *data,
		       GError **error)
{
	g_autoptr(pl_flow) flow = place->is_entry ? read_flow(user, place) : NULL;
	const struct function function = { user, place, flow, site_for, data };

	user->tail_flags = flow ? tail_flags_of(flow) : 0;
	if (user->is_return) {
		if (!add_returns(&function, error) || !add_tail_jumps(&function, error))
			return false;
		return add_entry(&function, pl_user_follower(user), error);
	}

	/* A plan finds its own way to a late entry's stack pointer. */
	bool is_call = flow && !(place->late_address && user->probe->capture);
	struct pl_site *site = site_in_role(&function, is_call ? PL_CALL_ROLE_ENTRY : PL_CALL_ROLE_NONE, error);

	if (!site)
		return false;
	if (place->late_address || (!flow && user->probe->capture))
		return add_instruction(&function, site, place->late_address ?: place->address, 0, error);
	if (flow)
		return add_entry(&function, site, error);
	return add_instruction(&function, site, place->address, 0, error);
}
