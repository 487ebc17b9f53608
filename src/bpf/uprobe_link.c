#include "bpf/uprobe_link.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "base/kernel_files.h"
#include "bpf/features.h"
#include "bpf/program.h"
#include "kernel/perf.h"
#include "kernel/rights.h"

/* The part of union bpf_attr that makes such a link. */
struct multi_link {
	u32 program, target, attach_type, link_flags;
	u64 path, offsets, semaphores, cookies;
	u32 count, is_return, pid, unused;
};

struct mapping {
	void *start;
	size_t size;
};

/* The kernel looks at a probed instruction only where the file is mapped. Later, it would just not plant the probe. */
static struct mapping map_file(int file)
{
	struct stat status = { 0 };

	fstat(file, &status);
	return (struct mapping){ mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0), status.st_size };
}

static void unmap_file(struct mapping *mapping)
{
	if (mapping->start != MAP_FAILED)
		munmap(mapping->start, mapping->size);
}

/* What the kernel is asked for. It takes the file by its path, which is lent for the time of the call. */
struct link {
	const struct pl_uprobe_request *request;
	const struct pl_uprobe *probes;
	u32 count;
	struct perf_event_attr attr; /* of a single link's event */
};

/* An event of one task cannot be inherited: the kernel would read @path again, in the process that forks. */
static int create_single_link(const char *path, void *data)
{
	struct link *link = data;
	pid_t pid = link->request->pid;
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = link->probes->cookie);

	link->attr.uprobe_path = (uintptr_t)path;

	pl_autofd int event =
		pid ? pl_perf_try_open(&link->attr, pid, -1, -1, 0) : pl_perf_try_open(&link->attr, -1, 0, -1, 0);

	return event < 0 ? -1 : bpf_link_create(link->request->program, event, BPF_PERF_EVENT, &options);
}

static int create_multi_link(const char *path, void *data)
{
	const struct link *link = data;
	u32 count = link->count;
	g_autofree u64 *columns = g_new(u64, 3 * (size_t)count);
	u64 *offsets = columns, *semaphores = offsets + count, *cookies = semaphores + count;
	struct multi_link attr = {
		.program = link->request->program,
		.attach_type = link->request->attach_type,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.semaphores = (uintptr_t)semaphores,
		.cookies = (uintptr_t)cookies,
		.count = count,
		.is_return = link->request->is_return,
		.pid = link->request->pid,
	};

	for (u32 i = 0; i < count; i++) {
		offsets[i] = link->probes[i].offset;
		semaphores[i] = link->probes[i].semaphore;
		cookies[i] = link->probes[i].cookie;
	}
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));
}

static bool describe_event(struct link *link, GError **error)
{
	link->attr.probe_offset = link->probes->offset;
	if (!pl_pmu_type("uprobe", &link->attr.type, error))
		return false;
	if (!pl_pmu_set("uprobe", "retprobe", link->request->is_return, &link->attr, error))
		return false;
	return pl_pmu_set("uprobe", "ref_ctr_offset", link->probes->semaphore, &link->attr, error);
}

int pl_uprobe_attach(const struct pl_uprobe_request *request, const struct pl_uprobe *probes, u32 count, GError **error)
{
	struct link link = { .request = request, .probes = probes, .count = count };

	if (!request->attach_type && !describe_event(&link, error)) {
		errno = ENODEV;
		return -1;
	}

	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", request->file);
	struct mapping mapping = map_file(request->file);
	int fd = pl_kernel_file_lend(path, request->attach_type ? create_multi_link : create_single_link, &link);
	int errnum = errno;

	unmap_file(&mapping);
	if (fd < 0)
		pl_fail_kernel(error, errnum, "the kernel refuses the uprobe");
	errno = errnum;
	return fd < 0 ? -1 : fd;
}

bool pl_uprobe_is_bad_instruction(int errnum)
{
	/* arm64 says EINVAL. */
	return errnum == PL_ENOTSUPP || errnum == EOPNOTSUPP || errnum == ENOEXEC || errnum == EINVAL;
}

/* The errno of a link to "/", or 0 when not even its program loads. */
static int try_link(u32 attach_type, pid_t pid)
{
	const struct pl_program_attr attr = { .type = BPF_PROG_TYPE_KPROBE, .attach_type = attach_type };
	pl_autofd int program = pl_program_try(&attr, NULL);
	const struct pl_uprobe_request request = { .program = program, .attach_type = attach_type, .pid = pid };
	struct link link = { .request = &request, .probes = &(struct pl_uprobe){ 0 }, .count = 1 };
	pl_autofd int fd = program < 0 ? -1 : create_multi_link("/", &link);

	return program >= 0 && fd < 0 ? errno : 0;
}

/* Only a kernel that knows such links gets as far as finding that "/" is no regular file. */
bool pl_uprobe_has(u32 attach_type)
{
	return try_link(attach_type, 0) == EBADF;
}

/* The change that made the pid a process's also began to refuse a negative one, before it looks at the path. */
bool pl_uprobe_multi_takes_process(void)
{
	return try_link(PL_ATTACH_UPROBE_MULTI, -1) == EINVAL;
}
