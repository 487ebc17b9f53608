#include "filter/bpf/record_code.h"

#include "filter/bpf/generate.h"
#include "filter/bpf/split.h"

bool pl_filter_record_code(const struct pl_filter *filter, const struct pl_event *event, struct pl_asm **code,
			   GError **error)
{
	struct pl_access access = pl_access_for_records(event);
	g_auto(pl_split) split = {};

	*code = NULL;
	if (!pl_filter_split(filter, event, &access, NULL, &split, error))
		return false;
	if (split.kernel->kind == PL_PREDICATE_TRUE)
		return true;
	*code = pl_asm_new("filter");

	struct pl_access_code out = pl_access_code_of(&access, *code);

	pl_asm_mov(*code, PL_REG_RAW, BPF_REG_1);
	pl_asm_mov(*code, PL_REG_RAW_SIZE, BPF_REG_2);
	pl_generate_predicate(&out, split.kernel);
	pl_asm_exit(*code);
	return true;
}
