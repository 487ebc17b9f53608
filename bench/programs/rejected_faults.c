/*
 * rejected_faults TURNS: three threads on one CPU take turns at making page faults. The first is for probelet to
 * sample, the second has a hand-written filter that rejects every sample, and the third has nothing. Prints each one's
 * median nanoseconds for a fault.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <linux/bpf_perf_event.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PAGES 256
#define PAGE 4096L

enum {
	TRACED,
	BY_HAND,
	ALONE,
	THREADS
};

static sem_t turn[THREADS];
static double medians[THREADS];
static int turns;
static volatile char *pages;

/* Keeps what has addr == 4096, and samples the same fields as probelet does. */
static void attach_by_hand(void)
{
	const struct bpf_insn filter[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_1, offsetof(struct bpf_perf_event_data, addr), 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0 },
		{ BPF_JMP | BPF_JNE | BPF_K, BPF_REG_1, 0, 1, 4096 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 1 },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | PERF_SAMPLE_ADDR,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	int program = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "by_hand", "Dual MIT/GPL", filter, 5, NULL);
	int event = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	if (program < 0 || event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
		err(1, "cannot attach the hand-written filter");
}

static double time_faults(void)
{
	struct timespec start, end;

	madvise((void *)pages, PAGES * PAGE, MADV_DONTNEED);
	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int page = 0; page < PAGES; page++)
		(void)pages[page * PAGE];
	clock_gettime(CLOCK_MONOTONIC, &end);
	return ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / PAGES;
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void *take_turns(void *number)
{
	long self = (long)number;
	double times[turns];

	if (self == BY_HAND)
		attach_by_hand();
	for (int i = 0; i < turns; i++) {
		sem_wait(&turn[self]);
		times[i] = time_faults();
		sem_post(&turn[(self + 1) % THREADS]);
	}
	qsort(times, turns, sizeof(*times), by_value);
	medians[self] = times[turns / 2];
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	cpu_set_t one = {};

	turns = atoi(argv[1]);
	pages = mmap(NULL, PAGES * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	for (long i = 0; i < THREADS; i++)
		sem_init(&turn[i], 0, i == TRACED);
	for (long i = BY_HAND; i < THREADS; i++)
		pthread_create(&threads[i], NULL, take_turns, (void *)i);
	take_turns((void *)TRACED);
	for (long i = BY_HAND; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%.1f %.1f %.1f\n", medians[TRACED], medians[BY_HAND], medians[ALONE]);
	return 0;
}
