/* probelet doctor: tries each feature as a run would use it, and says how to get those that do not work. */
#include <bpf/btf.h>
#include <stdio.h>

#include "base/cache.h"
#include "base/escape.h"
#include "bpf/features.h"
#include "cli/doctor_workload.h"
#include "cli/doctor_trial.h"
#include "cli/options.h"
#include "compile/kernel_types.h"
#include "compile/passes.h"
#include "filter/bpf/sample_fields.h"
#include "kernel/rights.h"
#include "kernel/tracefs.h"
#include "probe/kernel/kprobe_link.h"
#include "symbols/binary.h"
#include "symbols/kallsyms.h"

#define NAME_WIDTH 24
/* The object of bpf/doctor/NAME.c. */
#define CARRIED(name) PL_VIRTUAL_ROOT "/doctor/" name ".o"

struct doctor {
	struct pl_compile_options compile;
	struct pl_tracefs *tracefs;
	bool has_bpf;
	char *detail; /* of the check that has just passed; may be NULL */
};

static const struct pl_option options[] = {
	{ "clang-path", 0, "PROGRAM", "the clang to try", pl_set_text, offsetof(struct doctor, compile.clang) },
	{ 0 },
};

static bool check_bpf(struct doctor *doctor, GError **error)
{
	const struct pl_trial trial = { CARRIED("script"), .expected = { "script:renamed" } };

	if (pl_rights_locked_down())
		return pl_fail_kernel(error, EPERM, "cannot read the kernel's memory");
	/* A trial's small rings would hide a kernel that cannot make the usual ones. */
	doctor->has_bpf = pl_features_check(error) && pl_trial_run(&trial, error);
	return doctor->has_bpf;
}

static bool check_btf(struct doctor *doctor, GError **error)
{
	struct btf *btf = pl_kernel_types_read(error);
	bool found = btf != NULL;

	btf__free(btf);
	return found;
}

/* The cache could answer for a clang that no longer works, so clang runs first. Then a script of its making runs. */
static bool check_clang(struct doctor *doctor, GError **error)
{
	g_auto(pl_clang) clang = { 0 };
	struct pl_compilation build = { PL_EXAMPLE_DIRECTORY "/doctor.c",
					"#include <probelet.h>\nANY_TASK SYSCALL_ENTER(read) { print(\"read\"); }\n",
					&clang, doctor->tracefs, 0 };

	if (!pl_clang_init(&clang, &doctor->compile, error))
		return false;

	g_autoptr(GVariant) built = pl_compilation_run(&build, error);
	const struct pl_trial trial = { "opens", .clang = clang.path, .expected = { "opens:opened" } };

	doctor->detail = g_strdup(clang.path);
	if (!built)
		return false;
	if (!doctor->has_bpf)
		return true;
	return pl_trial_run(&trial, error);
}

static bool check_cache(struct doctor *doctor, GError **error)
{
	g_autoptr(GError) failure = NULL;

	doctor->detail = pl_cache_check(&failure);
	if (!doctor->detail)
		return pl_fail(error, PL_ERROR_SYSTEM, "%s\nXDG_CACHE_HOME names another folder", failure->message);
	return true;
}

static bool check_tracepoints(struct doctor *doctor, GError **error)
{
	const struct pl_trial trial = { CARRIED("tracepoint"), .expected = { "tracepoint:renamed" } };
	const GPtrArray *all = pl_tracefs_list(doctor->tracefs, error);

	if (!all)
		return false;
	doctor->detail = g_strdup_printf("%u of them", all->len);
	return pl_trial_run(&trial, error);
}

static bool check_syscalls(struct doctor *doctor, GError **error)
{
	const struct pl_trial trial = { CARRIED("syscall"), .expected = { "syscall:entered", "syscall:returned" } };

	return pl_trial_run(&trial, error);
}

static bool check_trace(struct doctor *doctor, GError **error)
{
	const struct pl_trial trial = { .syscall = "getpgid",
					.expected = { "probelet:sys_enter", "probelet:sys_exit" } };

	return pl_trial_run(&trial, error);
}

static bool check_fentry(struct doctor *doctor, GError **error)
{
	const struct pl_trial trial = { CARRIED("fentry"), .expected = { "fentry:entered", "fentry:returned" } };
	g_autoptr(GError) failure = NULL;

	if (pl_trial_run(&trial, &failure))
		return true;
	return pl_fail(error, PL_ERROR_UNSUPPORTED,
		       "%s\nKPROBE() then needs kprobes, which cost more\n"
		       "use a kernel with CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS whose policy allows fentry",
		       failure->message);
}

static bool check_kprobes(struct doctor *doctor, GError **error)
{
	const struct pl_trial trial = { CARRIED("kprobe"), .expected = { "kprobe:entered", "kprobe:returned" } };

	if (!pl_kprobes_check(error))
		return false;
	return pl_trial_run(&trial, error);
}

static bool check_many_kprobes(struct doctor *doctor, GError **error)
{
	const struct pl_trial trial = { CARRIED("many_kprobes"), .expected = { "many_kprobes:entered" } };

	if (!pl_kprobes_have_link(BPF_TRACE_KPROBE_MULTI))
		return pl_fail(error, PL_ERROR_UNSUPPORTED,
			       "a glob is attached one function at a time; use a kernel with CONFIG_FPROBE");
	return pl_trial_run(&trial, error);
}

static bool check_uprobes(struct doctor *doctor, GError **error)
{
	g_autofree char *address = g_strdup_printf("address=%#" PRIx64, pl_doctor_workload_function_address());
	const struct pl_trial trial = { CARRIED("uprobe"), .param = address,
					.expected = { "uprobe:entered", "uprobe:marked" } };

	return pl_trial_run(&trial, error);
}

static bool check_software_events(struct doctor *doctor, GError **error)
{
	const struct pl_trial trial = { "cpu-clock", .expected = { "cpu-clock" } };

	return pl_trial_run(&trial, error);
}

static bool check_hardware_counters(struct doctor *doctor, GError **error)
{
	const struct pl_trial trial = { "cycles", .expected = { "cycles" } };

	return pl_trial_run(&trial, error);
}

/* A sample's time is one of the terms that BPF can test only when it sees the whole sample. */
static bool check_sample_filters(struct doctor *doctor, GError **error)
{
	const struct pl_trial trial = { "cpu-clock", .filter = "time > 1", .expected = { "cpu-clock" } };
	struct pl_types *types = pl_types_new();
	struct btf *kernel_btf = pl_kernel_types_read(NULL);
	bool sees_whole_sample = pl_access_for_samples(types, kernel_btf).cast_function != 0;

	btf__free(kernel_btf);
	pl_types_free(types);
	if (!sees_whole_sample)
		return pl_fail(
			error, PL_ERROR_UNSUPPORTED,
			"some terms of --filter are tested in probelet instead, which costs more; use Linux 6.3 or newer");
	return pl_trial_run(&trial, error);
}

static bool check_addresses(struct doctor *doctor, GError **error)
{
	if (!pl_kallsyms_address("_stext"))
		return pl_fail(error, PL_ERROR_SYSTEM,
			       "/proc/kallsyms hides addresses, so kernel stacks have no names\n"
			       "run as root or with CAP_SYSLOG, and with kernel.kptr_restrict below 2");
	return true;
}

static bool check_vmlinux(struct doctor *doctor, GError **error)
{
	g_autoptr(pl_binary) vmlinux = pl_binary_open_vmlinux(error);

	doctor->detail = vmlinux ? g_strdup(pl_binary_path(vmlinux)) : NULL;
	return vmlinux;
}

static const struct check {
	const char *name;
	bool (*run)(struct doctor *doctor, GError **error);
	bool needs_bpf;
	bool is_vital; /* without it, most scripts cannot run */
} checks[] = {
	{ "BPF programs", check_bpf, .is_vital = true },
	{ "kernel types", check_btf, .is_vital = true },
	{ "compiling scripts", check_clang, .needs_bpf = false },
	{ "script cache", check_cache, .needs_bpf = false },
	{ "tracepoints", check_tracepoints, .needs_bpf = true },
	{ "system call probes", check_syscalls, .needs_bpf = true, .is_vital = true },
	{ "probelet trace", check_trace, .needs_bpf = true },
	{ "fentry and fexit", check_fentry, .needs_bpf = true },
	{ "kprobes", check_kprobes, .needs_bpf = true },
	{ "many kprobes at once", check_many_kprobes, .needs_bpf = true },
	{ "uprobes and USDT", check_uprobes, .needs_bpf = true },
	{ "software events", check_software_events, .needs_bpf = false },
	{ "hardware counters", check_hardware_counters, .needs_bpf = false },
	{ "filters in the kernel", check_sample_filters, .needs_bpf = true },
	{ "kernel symbols", check_addresses, .needs_bpf = false },
	{ "kernel source lines", check_vmlinux, .needs_bpf = false },
};

static void print_result(const char *verdict, const char *name, const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);

	printf("%-4s%-*s", verdict, *lines ? NAME_WIDTH : 0, name);
	for (char **line = lines; *line; line++) {
		g_autofree char *escaped = pl_escaped(*line);

		printf("%s%*s%s", line == lines ? "" : "\n", line == lines ? 0 : 4 + NAME_WIDTH, "", escaped);
	}
	putchar('\n');
}

/* Returns whether scripts can run at all. */
static bool examine(struct doctor *doctor)
{
	bool scripts_run = true;

	for (const struct check *check = checks; check < checks + G_N_ELEMENTS(checks); check++) {
		g_autoptr(GError) failure = NULL;

		if (check->needs_bpf && !doctor->has_bpf)
			print_result("?", check->name, "not tried, since BPF programs do not run");
		else if (check->run(doctor, &failure))
			print_result("yes", check->name, doctor->detail);
		else
			print_result("no", check->name, failure->message);
		if (failure && check->is_vital)
			scripts_run = false;
		g_clear_pointer(&doctor->detail, g_free);
	}
	return scripts_run;
}

static bool run(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	g_autoptr(pl_tracefs) tracefs = pl_tracefs_new();
	struct doctor doctor = { .compile.notes = notes, .tracefs = tracefs };
	const struct pl_option_group groups[] = { { "Options", options, &doctor }, { 0 } };
	struct pl_arguments arguments;

	if (argc == 2 && !strcmp(argv[1], PL_DOCTOR_WORKLOAD_OPTION)) {
		pl_doctor_workload_run();
		return true;
	}
	if (!pl_options_parse(argc, argv, groups, false, &arguments, error))
		return false;
	if (*arguments.rest)
		return pl_fail(error, PL_ERROR_USAGE, "doctor takes no arguments");
	if (arguments.help) {
		pl_options_print_help(&pl_command_doctor, groups);
		return true;
	}
	if (!examine(&doctor))
		*status = 1;
	return true;
}

const struct pl_command pl_command_doctor = {
	.name = "doctor",
	.usage = "",
	.summary = "Say what works on this machine, and how to get what does not",
	.run = run,
};
