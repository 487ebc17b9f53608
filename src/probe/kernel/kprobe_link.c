#include "probe/kernel/kprobe_link.h"

#include <bpf/bpf.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "kernel/btf_member.h"
#include "kernel/cpus.h"
#include "kernel/perf.h"
#include "kernel/rights.h"

#define FOLLOWED_CALLS 4096

bool pl_kprobes_check(GError **error)
{
	u32 type;

	if (!pl_pmu_type("kprobe", &type, NULL))
		return pl_fail(
			error, PL_ERROR_UNSUPPORTED,
			"this kernel has no kprobes\nuse one built with CONFIG_KPROBE_EVENTS, or probe a tracepoint or a "
			"system call, which 'probelet list --syscalls' shows");
	return true;
}

/* libbpf passes the details only for the types of link that it knows. */
static int create_link(union bpf_attr *link, int program, u32 attach_type)
{
	link->link_create.prog_fd = program;
	link->link_create.attach_type = attach_type;
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, link, sizeof(link->link_create));
}

/* A kernel that has such links looks for the function, and one that has not never gets that far. */
bool pl_kprobes_have_link(u32 attach_type)
{
	const struct pl_program_attr attr = { .type = BPF_PROG_TYPE_KPROBE, .attach_type = attach_type };
	const char *name = "no such function";
	pl_autofd int program = pl_program_try(&attr, NULL);
	union bpf_attr link = { .link_create.kprobe_multi = { .syms = (uintptr_t)&name, .cnt = 1 } };

	return program >= 0 && create_link(&link, program, attach_type) < 0 && errno == ESRCH;
}

int pl_trampoline_try(const struct pl_program_attr *attr, const struct pl_location *locations, u32 count)
{
	g_autoptr(pl_asm) code = pl_asm_new("trial");

	for (u32 i = 0; i < count; i++)
		pl_asm_load(code, 8, BPF_REG_2, BPF_REG_1, (s16)locations[i].base);
	pl_asm_return(code, 0);

	pl_autofd int program = pl_program_try(attr, code);

	return program < 0 ? errno : 0;
}

int pl_module_btf_open(const char *module)
{
	for (u32 id = 0; !bpf_btf_get_next_id(id, &id);) {
		pl_autofd int fd = bpf_btf_get_fd_by_id(id);
		char name[64] = "";
		struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof(name) };
		u32 size = sizeof(info);

		if (fd >= 0 && !bpf_obj_get_info_by_fd(fd, &info, &size) && info.kernel_btf && !strcmp(name, module))
			return g_steal_fd(&fd);
	}
	return -1;
}

int pl_kprobe_link(const struct pl_kprobe_point *point, bool is_return, int program)
{
	const struct pl_symbol *symbol = point->symbol;
	g_autoptr(GArray) cpus = pl_cpus_online(NULL);
	/* An address tells functions of one name apart. Where the kernel hides it, the name has to do. */
	struct perf_event_attr attr = { .kprobe_func = symbol->address ? 0 : (uintptr_t)symbol->name,
					.probe_offset = symbol->address + point->offset };

	if (!cpus || !pl_pmu_type("kprobe", &attr.type, NULL) ||
	    !pl_pmu_set("kprobe", "retprobe", is_return, &attr, NULL)) {
		errno = EOPNOTSUPP;
		return -1;
	}

	/* The program runs on every CPU, whichever the event is for. */
	pl_autofd int event = pl_perf_try_open(&attr, -1, g_array_index(cpus, int, 0), -1, 0);
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = point->cookie);
	int link = event < 0 ? -1 : bpf_link_create(program, event, BPF_PERF_EVENT, &options);

	return MAX(link, -1);
}

bool pl_kprobe_fail(GError **error, int errnum, const char *name)
{
	if (errnum == EACCES || errnum == EPERM)
		return pl_perf_fail(error, errnum, name, &(struct perf_event_attr){ .type = PERF_TYPE_MAX }, -1);
	return pl_fail_kernel(error, errnum, "cannot attach %s", name);
}

/*
 * While the kernel's struct fprobe has a rethook, a link follows two calls for each CPU and address, and a repeated
 * address is still probed once. Later kernels have no such limit, and would run the program for each copy.
 */
u32 pl_kprobe_copies_for_returns(const struct btf *kernel_btf)
{
	u32 offset;

	if (!pl_btf_member_offset(kernel_btf, pl_btf_struct(kernel_btf, "fprobe"), "rethook", &offset))
		return 1;
	return MAX(FOLLOWED_CALLS / (2 * pl_cpus_possible_count()), 1);
}

int pl_kprobe_link_multi(const GArray *points, u32 copies, bool is_return, int program, u32 attach_type)
{
	u32 count = points->len * copies;
	g_autofree unsigned long *addresses = g_new0(unsigned long, count);
	g_autofree __u64 *cookies = g_new0(__u64, count);
	union bpf_attr link = { .link_create.kprobe_multi = { .flags = is_return ? BPF_F_KPROBE_MULTI_RETURN : 0,
							      .cnt = count,
							      .addrs = (uintptr_t)addresses,
							      .cookies = (uintptr_t)cookies } };

	for (u32 i = 0; i < count; i++) {
		const struct pl_kprobe_point *point = &g_array_index(points, struct pl_kprobe_point, i / copies);

		addresses[i] = point->symbol->address;
		cookies[i] = point->cookie;
	}
	return create_link(&link, program, attach_type);
}
