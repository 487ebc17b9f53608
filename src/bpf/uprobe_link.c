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

static int check(int fd, GError **error)
{
	if (fd < 0 && (errno == PL_ENOTSUPP || errno == EOPNOTSUPP || errno == ENOEXEC))
		pl_fail(error, PL_ERROR_UNSUPPORTED,
			"the kernel cannot probe that kind of instruction; choose another place");
	else if (fd < 0)
		pl_fail_kernel(error, errno, "the kernel refuses the uprobe");
	return fd < 0 ? -1 : fd;
}

/* The kernel takes the file to probe by its path. */
static int with_path_of(int file, int (*use)(const char *path, void *data), void *data)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);

	return pl_kernel_file_lend(path, use, data);
}

/* An event of one task cannot be inherited: the kernel would read @path again, in the process that forks. */
static int open_event(const char *path, void *data)
{
	struct perf_event_attr *attr = data;

	attr->uprobe_path = (uintptr_t)path;
	return pl_perf_try_open(attr, -1, 0, -1, 0);
}

int pl_uprobe_attach(int program, int file, const struct pl_uprobe *probe, bool is_return, GError **error)
{
	struct perf_event_attr attr = { .probe_offset = probe->offset };
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = probe->cookie);

	if (!pl_pmu_type("uprobe", &attr.type, error) || !pl_pmu_set("uprobe", "retprobe", is_return, &attr, error) ||
	    !pl_pmu_set("uprobe", "ref_ctr_offset", probe->semaphore, &attr, error))
		return -1;

	__attribute__((cleanup(unmap_file), unused)) struct mapping mapping = map_file(file);
	pl_autofd int event = check(with_path_of(file, open_event, &attr), error);

	return event < 0 ? -1 : check(bpf_link_create(program, event, BPF_PERF_EVENT, &options), error);
}

struct multi_request {
	int program;
	const struct pl_uprobe *probes;
	u32 count;
	bool is_return;
};

static int create_multi_link(const char *path, void *data)
{
	const struct multi_request *request = data;
	const struct pl_uprobe *probes = request->probes;
	u32 count = request->count;
	g_autofree u64 *columns = g_new(u64, 3 * (size_t)count);
	u64 *offsets = columns, *semaphores = offsets + count, *cookies = semaphores + count;
	struct multi_link link = {
		.program = request->program,
		.attach_type = PL_ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.semaphores = (uintptr_t)semaphores,
		.cookies = (uintptr_t)cookies,
		.count = count,
		.is_return = request->is_return,
	};

	for (u32 i = 0; i < count; i++) {
		offsets[i] = probes[i].offset;
		semaphores[i] = probes[i].semaphore;
		cookies[i] = probes[i].cookie;
	}
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link));
}

/* Only a kernel that knows such links gets as far as finding that "/" is no regular file. */
bool pl_uprobe_has_multi(void)
{
	const struct pl_program_attr attr = { .type = BPF_PROG_TYPE_KPROBE, .attach_type = PL_ATTACH_UPROBE_MULTI };
	pl_autofd int program = pl_program_try(&attr, NULL);
	struct multi_request request = { program, &(struct pl_uprobe){ 0 }, 1, false };
	pl_autofd int link = program < 0 ? -1 : create_multi_link("/", &request);

	return program >= 0 && link < 0 && errno == EBADF;
}

int pl_uprobe_attach_multi(int program, int file, const struct pl_uprobe *probes, u32 count, bool is_return,
			   GError **error)
{
	struct multi_request request = { program, probes, count, is_return };
	__attribute__((cleanup(unmap_file), unused)) struct mapping mapping = map_file(file);

	return check(with_path_of(file, create_multi_link, &request), error);
}
