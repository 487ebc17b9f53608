#include "cli/doctor_workload.h"

#include <fcntl.h>
#include <link.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

/* Enough for dozens of samples at the default frequency. */
#define BUSY_TIME (20 * PL_MILLISECOND)

/*
 * A user probe reaches every process that runs this file, so it goes where no other does. The note makes the second
 * instruction a USDT probe: its address, no base, no semaphore, two names, and no arguments.
 */
static G_GNUC_NO_INLINE void probed_function(void)
{
	asm volatile("nop\n"
		     "1: nop\n"
		     ".pushsection .note.stapsdt, \"\", \"note\"\n"
		     ".balign 4\n"
		     ".4byte 8, 3f - 2f, 3\n"
		     ".asciz \"stapsdt\"\n"
		     "2: .8byte 1b, 0, 0\n"
		     ".asciz \"probelet\", \"doctor\", \"\"\n"
		     "3: .balign 4\n"
		     ".popsection");
}

/* Calling through this keeps the compiler from calling a copy. */
static void (*const volatile probed)(void) = probed_function;

static u64 own_cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * PL_SECOND + time.tv_nsec;
}

void pl_doctor_workload_run(void)
{
	u64 end = own_cpu_time() + BUSY_TIME;

	prctl(PR_SET_NAME, "probelet-doctor");
	getpgid(0);
	close(open("/", O_PATH));
	probed();
	while (own_cpu_time() < end)
		continue;
}

/* The program comes first. */
static int take_first_bias(struct dl_phdr_info *file, size_t size, void *bias)
{
	*(u64 *)bias = file->dlpi_addr;
	return 1;
}

u64 pl_doctor_workload_function_address(void)
{
	u64 bias = 0;

	dl_iterate_phdr(take_first_bias, &bias);
	return (uintptr_t)probed - bias;
}
