/* Jobs for the toolbox's scripts about memory. */
/* build: -O0 */
#include <sys/mman.h>
#include <sys/wait.h>

#include "jobs.h"

#define MIB (1 << 20)

static char *new_memory(size_t size)
{
	return (char *)MUST(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

/* The calls that fail or shrink add nothing. */
static void grow(char **unused)
{
	char *memory = new_memory(MIB);

	mmap(NULL, MIB, PROT_READ, MAP_PRIVATE, -1, 0);
	memory = (char *)MUST(mremap(memory, MIB, 3 * MIB, MREMAP_MAYMOVE));
	MUST(mremap(memory, 3 * MIB, MIB, 0));
	MUST(sbrk(5 * MIB));
	MUST(sbrk(-MIB));
}

/* Each new process takes one object from the cache of signal handlers. */
static void forks(char **unused)
{
	for (int i = 0; i < 5; i++) {
		if (!MUST(fork()))
			_exit(0);
		wait(NULL);
	}
}

/* A child joins a cgroup, given by its file cgroup.procs, and touches 64 MiB there. */
static void overrun(char **procs)
{
	int child = MUST(fork());

	if (!child) {
		MUST(write(MUST(open(*procs, O_WRONLY)), "0", 1));
		memset(new_memory(64 * MIB), 1, 64 * MIB);
		_exit(0);
	}
	wait(NULL);
	fact("child", child);
}

/* Sends 32 pages to swap, and touches them again. The kernel may keep a few of them in memory. */
static void swap(char **unused)
{
	size_t page = getpagesize(), swapped = 0;
	char *memory = memset(new_memory(32 * page), 1, 32 * page);
	unsigned char resident[32];

	MUST(madvise(memory, 32 * page, MADV_PAGEOUT));
	MUST(mincore(memory, 32 * page, resident));
	for (int i = 0; i < 32; i++) {
		swapped += !(resident[i] & 1);
		memory[i * page]++;
	}
	fact("swapped", swapped);
}

int main(int argc, char **argv)
{
	static const struct job jobs[] = { JOB(grow), JOB(forks), JOB(overrun), JOB(swap), {} };

	return run_job(jobs, argv);
}
