#include "bpf/features.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/utsname.h>

#include "base/fd.h"
#include "bpf/program.h"

/* Older kernels allow no more than this in one value. A script's ring is one value, and usually larger. */
#define OLD_VALUE_LIMIT (4 * 1024 * 1024)

static const struct pl_program_attr on_tracepoint = { .type = BPF_PROG_TYPE_TRACEPOINT };

static bool can_try(void)
{
	pl_autofd int program = pl_program_try(&on_tracepoint, NULL);

	return program >= 0;
}

static bool lacks_atomics(int operation)
{
	g_autoptr(pl_asm) code = pl_asm_new("atomic");
	s16 word = pl_asm_alloc(code, 8);

	pl_asm_set(code, BPF_REG_0, 0);
	pl_asm_store(code, 8, PL_FP, word, BPF_REG_0);
	pl_asm_raw(code, BPF_STX | BPF_ATOMIC | BPF_DW, PL_FP, BPF_REG_0, word, operation);
	pl_asm_exit(code);

	pl_autofd int program = pl_program_try(&on_tracepoint, code);

	return program < 0 && (errno == EINVAL || errno == PL_ENOTSUPP);
}

static bool lacks_helper(int helper)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_TRACEPOINT, helper, NULL) == 0;
}

static bool lacks_value_size(int size)
{
	pl_autofd int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "probelet_try", sizeof(u32), size, 1, NULL);

	return map == -E2BIG;
}

/* Each test knows the refusal that means "no such thing", so that a shortage of memory is not taken for it. */
static const struct feature {
	const char *name;
	bool (*is_missing)(int argument);
	int argument;
} features[] = {
	{ "atomic compare-and-exchange", lacks_atomics, BPF_CMPXCHG },
	{ "task storage", lacks_helper, BPF_FUNC_task_storage_get },
	{ "attach cookies", lacks_helper, BPF_FUNC_get_attach_cookie },
	{ "array values over 4 MiB", lacks_value_size, OLD_VALUE_LIMIT + 8 },
	{ "bpf_get_current_task_btf()", lacks_helper, BPF_FUNC_get_current_task_btf },
	{ "bpf_task_pt_regs()", lacks_helper, BPF_FUNC_task_pt_regs },
	{ "bpf_loop()", lacks_helper, BPF_FUNC_loop },
};

bool pl_features_check(GError **error)
{
	g_autoptr(GString) missing = g_string_new(NULL);
	struct utsname system;

	if (!can_try())
		return true;
	for (size_t i = 0; i < G_N_ELEMENTS(features); i++)
		if (features[i].is_missing(features[i].argument))
			g_string_append_printf(missing, "\n  %s", features[i].name);
	if (!missing->len)
		return true;
	uname(&system);
	return pl_fail(error, PL_ERROR_UNSUPPORTED,
		       "this kernel (%s) is too old for scripts, filters and 'trace'; its BPF lacks:%s\n"
		       "use Linux 6.1 or newer; 'record -e cpu-clock' and reading recordings need no BPF",
		       system.release, missing->str);
}

bool pl_features_are_usable(void)
{
	/* A kernel in lockdown has all but this helper. */
	return can_try() && !lacks_helper(BPF_FUNC_probe_read_kernel) && pl_features_check(NULL);
}

bool pl_features_blame(GError **error)
{
	g_autoptr(GError) too_old = NULL;

	if (!error || g_error_matches(*error, PL_ERROR, PL_ERROR_USAGE) || pl_features_check(&too_old))
		return false;
	g_clear_error(error);
	g_propagate_error(error, g_steal_pointer(&too_old));
	return false;
}
