#include "probe/kernel/kprobe_syscall.h"

#include <bpf/btf.h>

#include "probe/hit_names.h"
#include "probe/kernel/kprobe_link.h"
#include "probe/kernel/prototype.h"
#include "probe/syscall.h"
#include "symbols/kallsyms.h"
#include "symbols/names.h"
#include "syscall/table.h"

#define RESULT_WORD PL_SYSCALL_MAX_ARGUMENTS
#define USER_IP_WORD (RESULT_WORD + 1)
#define WORDS (USER_IP_WORD + 1)

/* The register that points to the words above. */
#define SAVED BPF_REG_9

struct call_site {
	enum pl_kprobe_style style;
	struct pl_prologue prologue;
	u32 registers_size; /* of struct pt_regs; 0 when the body does not read its context */
	bool is_wrapped;    /* the body finds the registers behind its first argument */
};

static const char *call_pattern(const struct pl_kprobe_request *request)
{
	const char *name = request->function;

	if (request->style == PL_KPROBE_WRAPPER)
		return name;
	return name && (g_str_has_prefix(name, "sys_") || g_str_has_prefix(name, "SyS_")) ? name + 4 : NULL;
}

static GPtrArray *matching_calls(const char *pattern)
{
	GPtrArray *names = g_ptr_array_new();

	if (pl_syscall_by_name(PL_ABI_NATIVE, pattern) || pl_syscall_by_name(PL_ABI_COMPAT, pattern))
		g_ptr_array_add(names, (char *)pattern);
	else
		pl_syscall_for_each(call, PL_ABI_NATIVE)
			if (pl_name_matches(pattern, call->name))
				g_ptr_array_add(names, (char *)call->name);
	return names;
}

/* A few ordinary functions, such as sys_imageblit, have such a name too. */
bool pl_kprobe_is_system_call(const struct pl_kprobe_request *request)
{
	const char *pattern = call_pattern(request);

	if (!pattern || request->module)
		return false;

	g_autoptr(GPtrArray) calls = matching_calls(pattern);

	return calls->len || request->style == PL_KPROBE_WRAPPER ||
	       (!pl_name_is_glob(pattern) && !pl_kallsyms_address(request->function));
}

static void copy_word(struct pl_asm *code, u32 word, s16 to)
{
	pl_asm_load(code, 8, BPF_REG_1, SAVED, (s16)(8 * word));
	pl_asm_store(code, 8, BPF_REG_8, to, BPF_REG_1);
}

static s16 offset_of(u32 number)
{
	return (s16)pl_machine.registers[number].offset;
}

/*
 * The user's registers, with the arguments where a function gets them and also where a system call does. Those may
 * differ for some arguments. A 32-bit call's own registers are neither.
 */
static void fake_registers(const struct pl_site *site, struct pl_asm *code, s16 start)
{
	const struct call_site *call = site->data;

	pl_syscall_fetch_registers(site, code, BPF_REG_3);
	pl_asm_address(code, BPF_REG_1, BPF_REG_8, start);
	pl_asm_set(code, BPF_REG_2, call->registers_size);
	pl_asm_helper(code, BPF_FUNC_probe_read_kernel);
	for (u32 i = 0; i < PL_SYSCALL_MAX_ARGUMENTS; i++) {
		s16 of_function = offset_of(pl_machine.arguments[i]);
		s16 of_call = pl_machine.syscalls.argument_offsets[i];

		copy_word(code, i, (s16)(start + of_function));
		if (of_call != of_function)
			copy_word(code, i, (s16)(start + of_call));
	}
	if (site->syscall.at_exit)
		copy_word(code, RESULT_WORD, (s16)(start + offset_of(pl_machine.result)));
}

static void fake_context(const struct pl_site *site, struct pl_asm *code)
{
	const struct call_site *call = site->data;

	fake_registers(site, code, 0);
	if (call->is_wrapped) {
		fake_registers(site, code, (s16)call->registers_size);
		pl_asm_address(code, BPF_REG_1, BPF_REG_8, (s32)call->registers_size);
		pl_asm_store(code, 8, BPF_REG_8, offset_of(pl_machine.arguments[0]), BPF_REG_1);
	}
}

static void fetch(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	const struct call_site *call = site->data;
	s16 words = pl_asm_alloc(code, 8 * WORDS);
	bool needs_all = call->registers_size || call->prologue.count;

	if (needs_all || (!site->syscall.at_exit && site->probe->argument_count))
		pl_syscall_fetch_arguments(site, code, words,
					   needs_all ? PL_SYSCALL_MAX_ARGUMENTS : site->probe->argument_count);
	if (site->syscall.at_exit) {
		pl_syscall_fetch_result(site, code, BPF_REG_1);
		pl_asm_store(code, 8, PL_FP, (s16)(words + 8 * RESULT_WORD), BPF_REG_1);
	}
	if (site->syscall.at_exit && call->style == PL_KPROBE_PERF) {
		pl_syscall_fetch_registers(site, code, BPF_REG_1);
		pl_asm_load(code, 8, BPF_REG_1, BPF_REG_1, offset_of(pl_machine.ip));
		pl_asm_store(code, 8, PL_FP, (s16)(words + 8 * USER_IP_WORD), BPF_REG_1);
	}
	pl_asm_address(code, SAVED, PL_FP, words);
	if (call->registers_size)
		fake_context(site, code);

	if (call->style == PL_KPROBE_PERF)
		pl_prologue_fetch(&call->prologue, code, context->hit_offset, SAVED);
	else
		pl_site_pass_arguments(code, (s16)(words + (site->syscall.at_exit ? 8 * RESULT_WORD : 0)));
	if (call->registers_size)
		pl_asm_mov(code, BPF_REG_1, BPF_REG_8);
}

/* BPF_KSYSCALL() looks for no wrapper where libbpf could not put a kprobe on one. */
static bool expects_wrapper(const struct pl_probe *probe)
{
	return pl_kprobes_check(NULL) || !probe->btf ||
	       btf__find_by_name_kind(probe->btf, "LINUX_HAS_SYSCALL_WRAPPER", BTF_KIND_VAR) < 0;
}

static bool plan_context(const struct pl_kprobe_request *request, struct pl_probe_env *env, struct pl_site *site,
			 GError **error)
{
	struct call_site *call = site->data;

	if (!request->probe->reads_context)
		return true;

	s32 registers = env->kernel_btf ? btf__find_by_name_kind(env->kernel_btf, "pt_regs", BTF_KIND_STRUCT) : -1;

	if (registers < 0)
		return pl_fail(
			error, PL_ERROR_UNSUPPORTED,
			"%s reads a system call's registers, and that needs a kernel built with CONFIG_DEBUG_INFO_BTF",
			request->probe->function);
	call->registers_size = btf__resolve_size(env->kernel_btf, registers);
	call->is_wrapped =
		request->style == PL_KPROBE_WRAPPER && !site->syscall.at_exit && expects_wrapper(request->probe);
	site->fakes_context = true;
	site->scratch_size = call->registers_size * (1 + call->is_wrapped);
	return true;
}

static u64 handler_address(const char *name)
{
	g_autofree char *symbol = g_strconcat(pl_machine.syscalls.prefix, name, NULL);

	return pl_kallsyms_address(symbol);
}

static bool plan_prologue(const struct pl_kprobe_request *request, struct pl_probe_env *env, struct pl_site *site,
			  const char *name, u32 ordinal, GError **error)
{
	struct pl_prologue *prologue = &((struct call_site *)site->data)->prologue;
	struct pl_prototype prototype;

	prologue->ip = site->syscall.at_exit ? pl_location_at(8 * USER_IP_WORD)
					     : pl_location_of_constant(handler_address(name));
	if (request->section->argument_count) {
		pl_prototype_of_system_call(&prototype, env, name);
		if (!pl_prototype_fill_prologue(&prototype, env, request->section, prologue, error))
			return false;
	}
	pl_prologue_describe(prologue, env, request->section, ordinal, site);
	return true;
}

static bool check_request(const struct pl_kprobe_request *request, GError **error)
{
	const struct pl_section *section = request->section;

	if (request->style == PL_KPROBE_TRAMPOLINE)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s is no function of today's kernels; use SEC(\"%s/%s\")",
			       request->function, request->is_return ? "kretsyscall" : "ksyscall",
			       call_pattern(request));
	if (request->is_session)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s is no function of today's kernels, and a session needs one; name %s%s",
			       request->function, pl_machine.syscalls.prefix, call_pattern(request));
	if (request->offset || (section && (section->has_line || section->source)))
		return pl_fail(
			error, PL_ERROR_SCRIPT,
			"%s stands for the system call, which has no offsets or lines; name the kernel function that it calls",
			request->function);
	if (request->probe->argument_count > PL_SYSCALL_MAX_ARGUMENTS)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "KPROBE(%s) has %u parameters, and a system call has at most six", request->function,
			       request->probe->argument_count);
	return true;
}

bool pl_kprobe_resolve_system_call(const struct pl_kprobe_request *request, struct pl_probe_env *env, GError **error)
{
	g_autoptr(GPtrArray) names = matching_calls(call_pattern(request));
	u32 first = 0;

	/* The dispatcher knows the nearest names. */
	if (!names->len)
		g_ptr_array_add(names, (char *)call_pattern(request));
	if (!check_request(request, error) ||
	    (request->section && !pl_hit_names_take(env, request->section, names->len, &first, error)))
		return false;
	for (guint i = 0; i < names->len; i++) {
		struct pl_site *site =
			pl_syscall_site_add(env, request->probe, names->pdata[i], request->is_return, error);

		if (!site)
			return false;
		site->data = g_memdup2(&(struct call_site){ .style = request->style }, sizeof(struct call_site));
		site->free_data = g_free;
		site->fetch = fetch;
		if (!plan_context(request, env, site, error) ||
		    (request->section && !plan_prologue(request, env, site, names->pdata[i], first + i, error)))
			return false;
	}
	return true;
}
