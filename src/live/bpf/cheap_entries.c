#include "live/bpf/cheap_entries.h"

#include "instance/instance.h"
#include "probe/user/moves.h"

/* An untyped payload's sample has the address of the probe. */
static bool sees_place(const struct pl_instance *instance)
{
	static const u32 helpers[] = { BPF_FUNC_get_stack, BPF_FUNC_get_stackid, BPF_FUNC_get_task_stack,
				       BPF_FUNC_task_pt_regs, BPF_FUNC_tail_call };

	for (size_t i = 0; instance->script && i < G_N_ELEMENTS(helpers); i++)
		if (pl_instance_calls(instance, helpers[i], ~0U))
			return true;
	return pl_instance_has_stacks(instance) || instance->outputs->len;
}

void pl_instances_move_entries(const GPtrArray *instances)
{
	g_autoptr(GArray) uses = g_array_new(false, false, sizeof(struct pl_user_site_use));

	for (guint i = 0; i < instances->len; i++) {
		const struct pl_instance *instance = instances->pdata[i];
		struct pl_user_site_use use = {
			.sees_place = sees_place(instance),
			.knows_calls = instance->codegen->times_calls || instance->holds_calls,
		};

		for (guint j = 0; j < instance->probes->len; j++) {
			const GPtrArray *sites = ((struct pl_probe *)instance->probes->pdata[j])->sites;

			for (guint k = 0; k < sites->len; k++) {
				use.site = sites->pdata[k];
				if (use.site->traps)
					g_array_append_val(uses, use);
			}
		}
	}
	pl_user_move_entries(uses);
}
