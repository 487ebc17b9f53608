/*
 * The frame of the toolbox's workloads. "PROGRAM [together] JOB [ARGUMENT]" does one known thing for a script of
 * examples/ to find. With "together", it first opens the FIFO "begin" and then "end", between which a bystander does
 * its own work.
 */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct job {
	const char *name;
	void (*run)(char **arguments);
};

/* clang-format off */
#define JOB(function) { #function, function }
/* clang-format on */

/* Gives the result of a call that must not fail. */
#define MUST(call) must((long)(call), #call)

static inline long must(long result, const char *call)
{
	if (result == -1)
		err(1, "%s", call);
	return result;
}

/* Tells the test a number that it cannot know beforehand. */
static inline void fact(const char *name, unsigned long value)
{
	fprintf(stderr, "fact %s %lu\n", name, value);
}

/* Returns once @thread is off the CPU and asleep in that system call. */
static inline void await_sleep_in(int thread, long call)
{
	char path[40];

	sprintf(path, "/proc/%d/syscall", thread);
	for (int tries = 0; tries < 30000; tries++) {
		char text[16] = "";
		int fd = MUST(open(path, O_RDONLY));

		MUST(read(fd, text, sizeof(text) - 1));
		close(fd);
		if (strncmp(text, "running", 7) && atol(text) == call)
			return;
		usleep(1000);
	}
	errx(1, "thread %d never slept in call %ld", thread, call);
}

/* @jobs ends with an empty one. */
static inline int run_job(const struct job *jobs, char **argv)
{
	if (!strcmp(argv[1], "together")) {
		close(open("begin", O_WRONLY));
		close(open("end", O_RDONLY));
		argv++;
	}
	for (const struct job *job = jobs; job->name; job++) {
		if (!strcmp(job->name, argv[1])) {
			job->run(argv + 2);
			return 0;
		}
	}
	errx(2, "unknown job %s", argv[1]);
}
