/* build: -lbpf */
/*
 * libbpf_loader KEY STEPS [OBJECT]
 *
 * Takes STEPS steps on one CPU, each in a thread of its own. Step N calls step(N), which calls getpgid(KEY + N) and
 * returns 3 * N. With an OBJECT, it does so under that object's programs, with libbpf and nothing else. It then prints
 * each record of each buffer, and last the object's .bss, as lines of a map's name and hexadecimal bytes.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_BUFFERS 8
#define PERF_BUFFER_PAGES 256
#define TIME_FOR_TIMERS_US 50000

/* What the oldest libbpf that probelet builds with does not know. Each probes step(), or the kernel's function. */
static const struct section {
	const char *start;
	int attach_type, flags;
} newer_sections[] = {
	{ "uprobe.multi/", 48, 0 },   { "uprobe.multi.s/", 48, BPF_F_SLEEPABLE },
	{ "uprobe.session/", 57, 0 }, { "uprobe.session.s/", 57, BPF_F_SLEEPABLE },
	{ "kprobe.session/", 56, 0 },
};

static long key;

__attribute__((noipa)) long step(long number)
{
	syscall(SYS_getpgid, key + number);
	return 3 * number;
}

static void *take_step(void *number)
{
	return (void *)(step((long)number) + 1);
}

static void take_steps(long count)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(1, "sched_setaffinity");
	for (long number = 1; number <= count; number++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, take_step, (void *)number) || pthread_join(thread, NULL))
			errx(1, "cannot run a thread");
	}
	usleep(TIME_FOR_TIMERS_US);
}

static const struct section *newer_section(const struct bpf_program *program)
{
	for (size_t i = 0; i < sizeof(newer_sections) / sizeof(*newer_sections); i++)
		if (!strncmp(bpf_program__section_name(program), newer_sections[i].start,
			     strlen(newer_sections[i].start)))
			return &newer_sections[i];
	return NULL;
}

static long attach_newer(const struct bpf_program *program, const struct section *section)
{
	/* The file is loaded as it is laid out. */
	extern const char start_of_file[] __asm__("__executable_start");
	const uint64_t offset = (uintptr_t)step - (uintptr_t)start_of_file;
	const char *function = bpf_program__section_name(program) + strlen(section->start);
	struct {
		uint32_t program, target, attach_type, flags;
		union {
			struct {
				uint64_t path, offsets, semaphores, cookies;
				uint32_t count, flags, pid;
			} user;
			struct {
				uint32_t flags, count;
				uint64_t names;
			} kernel;
		};
	} link;

	memset(&link, 0, sizeof(link));
	link.program = bpf_program__fd(program);
	link.attach_type = section->attach_type;
	if (section->start[0] == 'u') {
		link.user.path = (uintptr_t) "/proc/self/exe";
		link.user.offsets = (uintptr_t)&offset;
		link.user.count = 1;
	} else {
		link.kernel.names = (uintptr_t)&function;
		link.kernel.count = 1;
	}
	return syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link));
}

static struct bpf_object *load(const char *path)
{
	struct bpf_object *object = bpf_object__open(path);
	struct bpf_program *program;

	if (!object)
		err(1, "cannot open %s", path);
	bpf_object__for_each_program(program, object)
	{
		const struct section *section = newer_section(program);

		if (!section)
			continue;
		bpf_program__set_type(program, BPF_PROG_TYPE_KPROBE);
		bpf_program__set_expected_attach_type(program, section->attach_type);
		bpf_program__set_flags(program, section->flags);
	}
	if (bpf_object__load(object))
		err(1, "cannot load %s", path);
	bpf_object__for_each_program(program, object)
	{
		const struct section *section = newer_section(program);

		/* One without a place is for tail calls. */
		if (!strchr(bpf_program__section_name(program), '/'))
			continue;
		if (section ? attach_newer(program, section) < 0 : !bpf_program__attach(program))
			err(1, "cannot attach %s", bpf_program__name(program));
	}
	return object;
}

static int print_record(void *name, void *data, size_t size)
{
	printf("%s ", (const char *)name);
	for (size_t i = 0; i < size; i++)
		printf("%02x", ((const unsigned char *)data)[i]);
	putchar('\n');
	return 0;
}

static void print_sample(void *name, int cpu, void *data, __u32 size)
{
	print_record(name, data, size);
}

static void print_variables(const struct bpf_object *object)
{
	const struct bpf_map *map = bpf_object__find_map_by_name(object, ".bss");
	void *value = map ? malloc(bpf_map__value_size(map)) : NULL;

	if (!value || bpf_map_lookup_elem(bpf_map__fd(map), &(int){ 0 }, value))
		errx(1, "cannot read .bss");
	print_record(".bss", value, bpf_map__value_size(map));
	free(value);
}

static void run_under(const struct bpf_object *object, long steps)
{
	struct perf_buffer *arrays[MAX_BUFFERS];
	struct bpf_map *map;
	int count = 0;

	bpf_object__for_each_map(map, object)
	{
		if (bpf_map__type(map) != BPF_MAP_TYPE_PERF_EVENT_ARRAY || count == MAX_BUFFERS)
			continue;
		arrays[count] = perf_buffer__new(bpf_map__fd(map), PERF_BUFFER_PAGES, print_sample, NULL,
						 (void *)bpf_map__name(map), NULL);
		if (!arrays[count++])
			err(1, "cannot open %s", bpf_map__name(map));
	}
	take_steps(steps);
	for (int i = 0; i < count; i++)
		perf_buffer__consume(arrays[i]);
	bpf_object__for_each_map(map, object)
	{
		if (bpf_map__type(map) != BPF_MAP_TYPE_RINGBUF)
			continue;

		struct ring_buffer *ring =
			ring_buffer__new(bpf_map__fd(map), print_record, (void *)bpf_map__name(map), NULL);

		if (!ring || ring_buffer__consume(ring) < 0)
			err(1, "cannot read %s", bpf_map__name(map));
	}
	print_variables(object);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: libbpf_loader KEY STEPS [OBJECT]");
	key = atol(argv[1]);
	if (argc > 3)
		run_under(load(argv[3]), atol(argv[2]));
	else
		take_steps(atol(argv[2]));
	return 0;
}
