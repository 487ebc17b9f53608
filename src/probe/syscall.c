/* SYSCALL_ENTER and SYSCALL_EXIT, and the system call sites of any kind. */
#include "probe/syscall.h"

#include <bpf/bpf.h>

#include "bpf/tracepoint_link.h"
#include "include/probelet/abi.h"
#include "kernel/btf_member.h"
#include "kernel/rights.h"
#include "syscall/table.h"
#include "base/glob.h"
#include "probe/args/syscall_record.h"
#include "spec/probe_target.h"

#define EVERY_CALL "*"
/* In the records of raw_syscalls:sys_enter and sys_exit. */
#define RECORD_NUMBER 8
#define RECORD_RESULT 16
/* In the arguments of sys_enter(registers, number) and sys_exit(registers, result). */
#define ARGUMENT_REGISTERS 0
#define ARGUMENT_NUMBER 8
#define ARGUMENT_RESULT 8
#define DISPATCHER_NAME "the system call probes"

static const char *tracepoint_name(bool at_exit)
{
	return at_exit ? "sys_exit" : "sys_enter";
}

static bool attach_dispatcher(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	const struct pl_syscall_site *syscall = &attachment->site->syscall;

	if (syscall->from_record) {
		int link = pl_tracepoint_link(env->tracefs, "raw_syscalls", tracepoint_name(syscall->at_exit),
					      attachment->program_fd, error);

		return pl_attachment_keep(attachment, link);
	}
	if (!pl_attachment_keep(attachment, bpf_raw_tracepoint_open(NULL, attachment->program_fd)))
		return pl_fail_kernel(error, errno, "cannot attach to the system calls");
	return true;
}

/* Two methods, because the sites of one method share one program. */
static const struct pl_attach_method on_entry = { .dispatcher = DISPATCHER_NAME, .attach = attach_dispatcher };
static const struct pl_attach_method on_exit_of_call = { .dispatcher = DISPATCHER_NAME, .attach = attach_dispatcher };

void pl_syscall_site_dispatch(const struct pl_probe_env *env, struct pl_site *site, const char *name, bool at_exit)
{
	bool from_record = env->avoids_raw_tracepoints;

	site->method = at_exit ? &on_exit_of_call : &on_entry;
	site->syscall =
		(struct pl_syscall_site){ .name = g_strdup(name), .at_exit = at_exit, .from_record = from_record };
	site->preemptible = env->preemption.in_tracepoints && !from_record;
	if (from_record) {
		site->attr = (struct pl_program_attr){ .type = BPF_PROG_TYPE_TRACEPOINT };
		site->result = PL_TRACEPOINT_PASS;
		return;
	}
	site->attr = (struct pl_program_attr){
		.type = BPF_PROG_TYPE_TRACING,
		.attach_type = BPF_TRACE_RAW_TP,
		.attach_btf_id = pl_btf_tracepoint_id(env->kernel_btf, tracepoint_name(at_exit)),
	};
}

static bool names_a_call(const char *name)
{
	if (!pl_glob_has_wildcards(name))
		return pl_syscall_by_name(PL_ABI_NATIVE, name) || pl_syscall_by_name(PL_ABI_COMPAT, name);
	pl_syscall_for_each(call, PL_ABI_NATIVE)
		if (pl_glob_match_string(name, call->name))
			return true;
	return false;
}

static bool fail_unknown(const struct pl_probe *probe, const char *name, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = name };

	pl_syscall_offer_names(&nearest);
	return pl_fail(error, PL_ERROR_SCRIPT, "%s: there is no system call '%s'%s", probe->script_path, name,
		       pl_nearest_hint(&nearest));
}

struct pl_site *pl_syscall_site_add(const struct pl_probe_env *env, struct pl_probe *probe, const char *name,
				    bool at_exit, GError **error)
{
	bool is_any = !strcmp(name, EVERY_CALL) || !strcmp(name, "any");

	if (!is_any && !names_a_call(name)) {
		fail_unknown(probe, name, error);
		return NULL;
	}

	struct pl_site *site =
		pl_site_add(probe, NULL, "syscall_%s:%s", at_exit ? "exit" : "enter", is_any ? "any" : name);

	pl_syscall_site_dispatch(env, site, is_any ? EVERY_CALL : name, at_exit);
	return site;
}

/* The kernel uses only 32 bits of the number. */
void pl_syscall_fetch_number(const struct pl_site *site, struct pl_asm *code, u8 reg, u8 context)
{
	if (site->syscall.from_record) {
		pl_asm_load(code, 4, reg, context, RECORD_NUMBER);
	} else if (site->syscall.at_exit) {
		pl_asm_load(code, 8, reg, context, ARGUMENT_REGISTERS);
		pl_asm_load(code, 4, reg, reg, pl_machine.syscalls.number_offset);
	} else {
		pl_asm_load(code, 8, reg, context, ARGUMENT_NUMBER);
		pl_asm_raw(code, BPF_ALU | BPF_MOV | BPF_X, reg, reg, 0, 0);
	}
}

void pl_syscall_fetch_registers(const struct pl_site *site, struct pl_asm *code, u8 reg)
{
	if (!site->syscall.from_record) {
		pl_asm_load(code, 8, reg, BPF_REG_6, ARGUMENT_REGISTERS);
		return;
	}
	pl_asm_helper(code, BPF_FUNC_get_current_task_btf);
	pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
	pl_asm_helper(code, BPF_FUNC_task_pt_regs);
	pl_asm_mov(code, reg, BPF_REG_0);
}

void pl_syscall_fetch_result(const struct pl_site *site, struct pl_asm *code, u8 reg)
{
	pl_asm_load(code, 8, reg, BPF_REG_6, site->syscall.from_record ? RECORD_RESULT : ARGUMENT_RESULT);
}

/* From the struct pt_regs in r1. */
static void store_arguments(struct pl_asm *code, s16 slot, u32 count, const s16 *offsets, u32 width)
{
	for (u32 i = 0; i < count; i++) {
		pl_asm_load(code, width, BPF_REG_0, BPF_REG_1, offsets[i]);
		pl_asm_store(code, 8, PL_FP, (s16)(slot + i * 8), BPF_REG_0);
	}
}

void pl_syscall_fetch_arguments(const struct pl_site *site, struct pl_asm *code, s16 slot, u32 count)
{
	pl_label is_compat = pl_asm_label(code), done = pl_asm_label(code);

	pl_syscall_fetch_registers(site, code, BPF_REG_1);
	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_7, 0, is_compat);
	store_arguments(code, slot, count, pl_machine.syscalls.argument_offsets, 8);
	pl_asm_goto(code, done);
	pl_asm_place(code, is_compat);
	store_arguments(code, slot, count, pl_machine.syscalls.compat_argument_offsets, 4);
	pl_asm_place(code, done);
}

/* Appends the arguments of PL_MOVED_TAG to the six at @slot. One that a 32-bit relative of the calls lacks is 0. */
static void copy_moved_arguments(const struct pl_site *site, struct pl_asm *code, s16 slot, u32 count)
{
	const struct pl_syscall *call = site->data;
	g_auto(GStrv) names = g_strsplit(site->probe->moved_names, ",", 0);

	for (u32 i = 0; i < count; i++) {
		int position = pl_syscall_argument(call, names[i]);

		if (position < 0)
			pl_asm_set(code, BPF_REG_0, 0);
		else
			pl_asm_load(code, 8, BPF_REG_0, PL_FP, (s16)(slot + position * 8));
		pl_asm_store(code, 8, PL_FP, (s16)(slot + (PL_SYSCALL_MAX_ARGUMENTS + i) * 8), BPF_REG_0);
	}
}

/* At exit the result comes first. */
static void fetch_declared(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	u32 count = site->probe->argument_count;
	u32 results = site->syscall.at_exit ? 1 : 0;
	s16 slot = pl_asm_alloc(code, count * 8);

	if (site->syscall.at_exit && count) {
		pl_syscall_fetch_result(site, code, BPF_REG_0);
		pl_asm_store(code, 8, PL_FP, slot, BPF_REG_0);
	}
	if (count > results)
		pl_syscall_fetch_arguments(site, code, (s16)(slot + results * 8),
					   MIN(count - results, PL_SYSCALL_MAX_ARGUMENTS));
	if (count > results + PL_SYSCALL_MAX_ARGUMENTS)
		copy_moved_arguments(site, code, (s16)(slot + results * 8), count - results - PL_SYSCALL_MAX_ARGUMENTS);
	pl_site_pass_arguments(code, slot);
}

static void fetch_whole_call(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	s16 call = pl_asm_alloc(code, sizeof(struct pl_system_call));

	pl_asm_set(code, BPF_REG_0, 0);
	if (site->syscall.at_exit)
		pl_syscall_fetch_result(site, code, BPF_REG_0);
	pl_asm_store(code, 8, PL_FP, (s16)(call + offsetof(struct pl_system_call, ret)), BPF_REG_0);
	pl_syscall_fetch_number(site, code, BPF_REG_0, BPF_REG_6);
	pl_asm_extend(code, BPF_REG_0, 32, true);
	pl_asm_store(code, 8, PL_FP, (s16)(call + offsetof(struct pl_system_call, number)), BPF_REG_0);
	pl_asm_mov(code, BPF_REG_0, BPF_REG_7);
	pl_asm_alu_imm(code, BPF_RSH, BPF_REG_0, __builtin_ctz(PL_SYSCALL_COMPAT));
	pl_asm_store(code, 8, PL_FP, (s16)(call + offsetof(struct pl_system_call, is_compat)), BPF_REG_0);
	pl_syscall_fetch_arguments(site, code, call, PL_SYSCALL_MAX_ARGUMENTS);
	pl_site_pass_arguments(code, call);
}

static bool claims(const struct pl_probe *probe)
{
	return pl_probe_is(probe, "syscall_enter") || pl_probe_is(probe, "syscall_exit");
}

/* Each call gets a site of its own, whose fetch knows where that call has the @moved arguments. */
static void add_site_of_call(struct pl_probe_env *env, struct pl_probe *probe, const struct pl_syscall *call,
			     char **moved)
{
	bool at_exit = pl_probe_is(probe, "syscall_exit");
	struct pl_site *site = pl_syscall_site_add(env, probe, call->name, at_exit, NULL);

	/* The table also has the calls of other architectures. */
	if (!site)
		return;
	site->fetch = fetch_declared;
	site->data = (void *)call;
	if (!probe->reads_strings || at_exit)
		return;
	for (; *moved; moved++)
		if (pl_syscall_argument(call, *moved) >= 0)
			probe->used_arguments |= 1U << pl_syscall_argument(call, *moved);
	pl_syscall_record_fault_in(env, probe, call->name);
}

static bool add_site_of_each_call(struct pl_probe_env *env, struct pl_probe *probe, const char *pattern, char **moved,
				  GError **error)
{
	for (const struct pl_syscall *call = pl_syscalls; call->name; call++)
		if (pl_glob_match_string(pattern, call->name))
			add_site_of_call(env, probe, call, moved);
	return probe->sites->len || fail_unknown(probe, pattern, error);
}

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	bool at_exit = pl_probe_is(probe, "syscall_exit");
	g_auto(GStrv) moved = g_strsplit(probe->moved_names ?: "", ",", 0);

	if (probe->argument_count > PL_SYSCALL_MAX_ARGUMENTS + at_exit + g_strv_length(moved))
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s: the probe on '%s' declares too many arguments; a system call has at most %d",
			       probe->script_path, probe->target, PL_SYSCALL_MAX_ARGUMENTS);

	g_autofree char *name = pl_probe_target_plain(probe->target);

	if (at_exit && probe->argument_count > 1 && probe->used_arguments >> 1 && g_str_has_prefix(name, "execve"))
		pl_note(env->notes,
			"at the exit of an execve that succeeds, its arguments are 0; read them in SYSCALL_ENTER");
	if (*moved)
		return add_site_of_each_call(env, probe, name, moved, error);

	struct pl_site *site = pl_syscall_site_add(env, probe, name, at_exit, error);

	if (!site)
		return false;
	site->fetch = strcmp(probe->target, EVERY_CALL) == 0 ? fetch_whole_call : fetch_declared;
	if (probe->reads_strings && !at_exit)
		pl_syscall_record_fault_in(env, probe, name);
	return true;
}

const struct pl_probe_ops pl_probe_syscall = { .claims = claims, .resolve = resolve };
