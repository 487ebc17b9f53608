#include "bpf/preemption.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/utsname.h>

#include "base/fd.h"
#include "base/kernel_files.h"
#include "bpf/program.h"
#include "kernel/btf_member.h"
#include "kernel/sysfile.h"

#define BOOT_OPTION "preempt="

static bool model_preempts(const char *model)
{
	return !g_str_has_prefix(model, "none") && !g_str_has_prefix(model, "voluntary");
}

bool pl_preemption_is_on(const char *version, const char *debugfs, const char *boot_options, const char *config)
{
	if (!strstr(version, "PREEMPT_DYNAMIC"))
		return strstr(version, "PREEMPT") != NULL;

	/* The model in force stands in parentheses: "none (voluntary) full". */
	const char *current = debugfs ? strchr(debugfs, '(') : NULL;

	if (current)
		return model_preempts(current + 1);

	g_auto(GStrv) options = g_strsplit_set(boot_options ?: "", " \n", 0);
	const char *booted = NULL;

	for (char **option = options; *option && strcmp(*option, "--") != 0; option++)
		if (g_str_has_prefix(*option, BOOT_OPTION))
			booted = *option + strlen(BOOT_OPTION);
	/* A kernel whose default is lazy may offer no model without preemption, and then ignores the option. */
	if (config && strstr(config, "\nCONFIG_PREEMPT_LAZY=y"))
		return true;
	if (booted)
		return model_preempts(booted);
	return !config || strstr(config, "\nCONFIG_PREEMPT=y");
}

/* Only debugfs knows of a change since the boot, but it is closed under lockdown and without CAP_SYS_ADMIN. */
static bool kernel_preempts(void)
{
	struct utsname kernel;

	uname(&kernel);

	pl_autofd int debugfs_root = pl_mount_detached("debugfs");
	g_autofree char *debugfs = pl_sysfile_read_at(debugfs_root, "sched/preempt");
	g_autofree char *boot_options = debugfs ? NULL : pl_sysfile_read("/proc/cmdline");
	g_autofree char *config = debugfs ? NULL : pl_sysfile_read("/boot/config-%s", kernel.release);

	return pl_preemption_is_on(kernel.version, debugfs, boot_options, config);
}

/* A program that stores the current task's u16 at @offset in the map @result. */
static int load_trial(const int *result, u32 offset)
{
	g_autoptr(pl_asm) code = pl_asm_new("trial");

	pl_asm_helper(code, BPF_FUNC_get_current_task_btf);
	pl_asm_load(code, sizeof(u16), BPF_REG_0, BPF_REG_0, (s16)offset);
	pl_asm_map_value(code, BPF_REG_1, result, 0);
	pl_asm_store(code, sizeof(u64), BPF_REG_1, 0, BPF_REG_0);
	pl_asm_return(code, 0);
	return pl_program_try(&(struct pl_program_attr){ .type = BPF_PROG_TYPE_RAW_TRACEPOINT }, code);
}

/*
 * A BPF program never changes CPUs. The kernel sees to that by disabling either preemption or migration, and only the
 * latter is counted in the task. So a program that finds that count at 0 cannot be preempted.
 */
static bool try_tracepoint(struct pl_preemption *preemption, const struct btf *btf)
{
	u32 offset, key = 0;
	u64 migration_disabled;

	if (!pl_btf_member_offset(btf, pl_btf_struct(btf, "task_struct"), "migration_disabled", &offset))
		return true;

	pl_autofd int result = bpf_map_create(BPF_MAP_TYPE_ARRAY, "probelet_try", sizeof(key), sizeof(u64), 1, NULL);
	pl_autofd int program = load_trial(&result, offset);

	preemption->trial_link = program < 0 ? -1 : bpf_raw_tracepoint_open("sys_enter", program);
	/* The look-up is a system call, so the program has run by the time that it answers. */
	if (preemption->trial_link < 0 || bpf_map_lookup_elem(result, &key, &migration_disabled))
		return true;
	return migration_disabled != 0;
}

static u32 find_kfunc(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name_kind(btf, name, BTF_KIND_FUNC);

	return MAX(id, 0);
}

void pl_preemption_find(struct pl_preemption *preemption, const struct btf *kernel_btf)
{
	*preemption = (struct pl_preemption){ .is_on = kernel_preempts(), .trial_link = -1 };
	if (!preemption->is_on)
		return;
	preemption->in_tracepoints = try_tracepoint(preemption, kernel_btf);
	preemption->disable_kfunc = find_kfunc(kernel_btf, "bpf_preempt_disable");
	preemption->enable_kfunc = find_kfunc(kernel_btf, "bpf_preempt_enable");
}

void pl_preemption_end_trial(struct pl_preemption *preemption)
{
	pl_close(&preemption->trial_link);
}
