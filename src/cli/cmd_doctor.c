/* probelet doctor: tries each feature, and says how to get those that do not work. */
#include <bpf/btf.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/fd.h"
#include "cli/options.h"
#include "kernel/perf.h"
#include "kernel/rights.h"
#include "kernel/tracefs.h"
#include "kernel/uprobe.h"
#include "probe/kprobe_link.h"
#include "script/compilation.h"
#include "script/cache.h"
#include "script/kernel_types.h"
#include "symbols/binary.h"
#include "symbols/kallsyms.h"

#define NAME_WIDTH 24
/* Every kernel has it, and hardly anything calls it. */
#define QUIET_FUNCTION "bpf_fentry_test1"

struct doctor {
	struct pl_compile_options compile;
	struct pl_tracefs *tracefs;
	struct btf *btf;
	char *detail; /* of the check that has just passed; may be NULL */
};

static const struct pl_option options[] = {
	{ "clang-path", 0, "PROGRAM", "the clang to try", pl_set_text, offsetof(struct doctor, compile.clang) },
	{ 0 },
};

static int load_empty_program(GError **error)
{
	g_autoptr(pl_asm) code = pl_asm_new("probelet_try");

	pl_asm_return(code, 0);

	int program = pl_kprobe_load(code, 0, 0, 0);

	if (program < 0)
		pl_fail_kernel(error, errno, "cannot load a program");
	return program;
}

static bool check_bpf(struct doctor *doctor, GError **error)
{
	pl_autofd int program = load_empty_program(error);

	return program >= 0 &&
	       (!pl_rights_locked_down() || pl_fail_kernel(error, EPERM, "cannot read the kernel's memory"));
}

static bool check_btf(struct doctor *doctor, GError **error)
{
	doctor->btf = pl_kernel_types_read(error);
	return doctor->btf;
}

static s32 kernel_function(const struct doctor *doctor, const char *name)
{
	return doctor->btf ? btf__find_by_name_kind(doctor->btf, name, BTF_KIND_FUNC) : -1;
}

static bool check_clang(struct doctor *doctor, GError **error)
{
	g_auto(pl_clang) clang = { 0 };
	struct pl_compilation build = { PL_EXAMPLE_FOLDER "/doctor.c",
					"#include <probelet.h>\nANY_TASK SYSCALL_ENTER(read) { print(\"read\"); }\n",
					&clang, doctor->tracefs };
	g_autoptr(GVariant) built =
		pl_clang_init(&clang, &doctor->compile, error) ? pl_compilation_run(&build, error) : NULL;

	doctor->detail = g_strdup(clang.path);
	return built;
}

static bool check_cache(struct doctor *doctor, GError **error)
{
	g_autoptr(GError) failure = NULL;

	doctor->detail = pl_cache_check(&failure);
	return doctor->detail ||
	       pl_fail(error, PL_ERROR_SYSTEM, "%s\nXDG_CACHE_HOME names another folder", failure->message);
}

static bool check_tracepoints(struct doctor *doctor, GError **error)
{
	const GPtrArray *all = pl_tracefs_list(doctor->tracefs, error);

	doctor->detail = all ? g_strdup_printf("%u of them", all->len) : NULL;
	return all;
}

static bool check_syscalls(struct doctor *doctor, GError **error)
{
	s32 id = doctor->btf ? btf__find_by_name_kind(doctor->btf, "btf_trace_sys_enter", BTF_KIND_TYPEDEF) : -1;

	if (id < 0)
		return pl_fail(error, PL_ERROR_UNSUPPORTED,
			       "use a kernel built with CONFIG_DEBUG_INFO_BTF and CONFIG_TRACEPOINTS");

	int refused = pl_trampoline_try(BPF_TRACE_RAW_TP, id, 0, NULL, 0);

	return !refused || pl_fail_kernel(error, refused, "cannot load a program for sys_enter");
}

static bool check_fentry(struct doctor *doctor, GError **error)
{
	s32 id = kernel_function(doctor, QUIET_FUNCTION);
	int refused = id < 0 ? ENOENT : pl_trampoline_try(BPF_TRACE_FENTRY, id, 0, NULL, 0);

	return !refused ||
	       pl_fail(error, PL_ERROR_UNSUPPORTED,
		       "this kernel refuses it (%s), so KPROBE() needs kprobes\n"
		       "use a kernel with BTF and CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS whose policy allows it",
		       g_strerror(refused));
}

static bool check_kprobes(struct doctor *doctor, GError **error)
{
	const struct pl_kprobe_point point = { .symbol = &(struct pl_symbol){ .name = QUIET_FUNCTION } };
	pl_autofd int program = pl_kprobes_check(error) ? load_empty_program(error) : -1;
	pl_autofd int link = program < 0 ? -1 : pl_kprobe_link(&point, false, program);

	return program >= 0 && (link >= 0 || pl_kprobe_fail(error, errno, "a kprobe"));
}

static bool check_many_kprobes(struct doctor *doctor, GError **error)
{
	return pl_kprobes_have_multi() ||
	       pl_fail(error, PL_ERROR_UNSUPPORTED,
		       "a glob is attached one function at a time; use a kernel with CONFIG_FPROBE");
}

/* The probe goes into a file that no process maps. Its bytes are an instruction on both architectures. */
static bool check_uprobes(struct doctor *doctor, GError **error)
{
	pl_autofd int file = pl_memory_file("PPPP", error);
	pl_autofd int program = file < 0 ? -1 : load_empty_program(error);
	pl_autofd int link = program < 0 ? -1 : pl_uprobe_attach(program, file, &(struct pl_uprobe){ 0 }, false, error);

	return link >= 0;
}

static bool check_event(u32 type, u64 config, const char *name, GError **error)
{
	struct perf_event_attr attr = { .type = type, .config = config, .disabled = true };
	pl_autofd int event = pl_perf_open(&attr, 0, -1, name, error);

	return event >= 0;
}

static bool check_software_events(struct doctor *doctor, GError **error)
{
	return check_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, "cpu-clock", error);
}

static bool check_hardware_counters(struct doctor *doctor, GError **error)
{
	return check_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cycles", error);
}

static bool check_sample_filters(struct doctor *doctor, GError **error)
{
	return kernel_function(doctor, "bpf_cast_to_kern_ctx") > 0 ||
	       pl_fail(error, PL_ERROR_UNSUPPORTED,
		       "some terms of --filter are tested in probelet instead, which costs more; use Linux 6.3 or newer");
}

static bool check_addresses(struct doctor *doctor, GError **error)
{
	return pl_kallsyms_address("_stext") ||
	       pl_fail(error, PL_ERROR_SYSTEM,
		       "/proc/kallsyms hides addresses, so kernel stacks have no names\n"
		       "run as root or with CAP_SYSLOG, and with kernel.kptr_restrict below 2");
}

static bool check_vmlinux(struct doctor *doctor, GError **error)
{
	g_autoptr(pl_binary) vmlinux = pl_binary_open_vmlinux(error);

	doctor->detail = vmlinux ? g_strdup(pl_binary_path(vmlinux)) : NULL;
	return vmlinux;
}

enum need {
	NEEDS_NOTHING,
	NEEDS_BPF, /* without BPF rights it cannot be tried */
};

static const struct check {
	const char *name;
	bool (*run)(struct doctor *doctor, GError **error);
	enum need need;
} checks[] = {
	{ "BPF programs", check_bpf, NEEDS_NOTHING },
	{ "kernel types", check_btf, NEEDS_NOTHING },
	{ "compiling scripts", check_clang, NEEDS_NOTHING },
	{ "script cache", check_cache, NEEDS_NOTHING },
	{ "tracepoints", check_tracepoints, NEEDS_NOTHING },
	{ "system call probes", check_syscalls, NEEDS_BPF },
	{ "fentry and fexit", check_fentry, NEEDS_BPF },
	{ "kprobes", check_kprobes, NEEDS_BPF },
	{ "many kprobes at once", check_many_kprobes, NEEDS_BPF },
	{ "uprobes and USDT", check_uprobes, NEEDS_BPF },
	{ "software events", check_software_events, NEEDS_NOTHING },
	{ "hardware counters", check_hardware_counters, NEEDS_NOTHING },
	{ "filters in the kernel", check_sample_filters, NEEDS_NOTHING },
	{ "kernel symbols", check_addresses, NEEDS_NOTHING },
	{ "kernel source lines", check_vmlinux, NEEDS_NOTHING },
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
	bool has_bpf = false;

	for (const struct check *check = checks; check < checks + G_N_ELEMENTS(checks); check++) {
		g_autoptr(GError) failure = NULL;

		if (check->need == NEEDS_BPF && !has_bpf)
			print_result("?", check->name, "not tried, since BPF programs do not load");
		else if (check->run(doctor, &failure))
			print_result("yes", check->name, doctor->detail);
		else
			print_result("no", check->name, failure->message);
		has_bpf |= check->run == check_bpf && !failure;
		g_clear_pointer(&doctor->detail, g_free);
	}
	return has_bpf;
}

static int run(int argc, char **argv, struct pl_notes *notes, GError **error)
{
	g_autoptr(pl_tracefs) tracefs = pl_tracefs_new();
	struct doctor doctor = { .compile.notes = notes, .tracefs = tracefs };
	const struct pl_option_group groups[] = { { "Options", options, &doctor }, { 0 } };
	struct pl_arguments arguments;

	if (!pl_options_parse(argc, argv, groups, false, &arguments, error))
		return 0;
	if (*arguments.rest)
		return pl_fail(error, PL_ERROR_USAGE, "doctor takes no arguments");
	if (arguments.help) {
		pl_options_print_help(&pl_command_doctor, groups);
		return 0;
	}

	bool works = examine(&doctor);

	btf__free(doctor.btf);
	return !works;
}

const struct pl_command pl_command_doctor = {
	.name = "doctor",
	.usage = "",
	.summary = "Say what works on this machine, and how to get what does not",
	.run = run,
};
