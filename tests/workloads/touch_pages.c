/*
 * Makes page faults at known addresses: page N of BASE, at byte N. Exits with 0.
 *
 *	pages  0 to 15	written in outside()
 *	pages 16 to 31	written in outside(), which handle_request() calls before and after it calls itself
 *	pages 32 to 47	written by the kernel, in read()
 *	pages 48 to 63	written by a child called "toucher-1", in in_child()
 *
 * Last, it faults at the address 0.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define BASE ((char *)0x200000000000)
#define PAGE 4096L
#define PLACE(page) (BASE + (page) * (PAGE + 1))

__attribute__((noipa)) static void outside(int first, int end)
{
	for (int page = first; page < end; page++)
		*(volatile char *)PLACE(page) = 1;
}

__attribute__((noipa)) static void in_child(void)
{
	for (int page = 48; page < 64; page++)
		*(volatile char *)PLACE(page) = 2;
}

__attribute__((noipa)) static void handle_request(int depth)
{
	outside(16 + depth * 4, 20 + depth * 4);
	if (depth == 0)
		handle_request(1);
	outside(28 - depth * 4, 32 - depth * 4);
}

static void leave(int signal)
{
	_exit(0);
}

int main(void)
{
	char path[] = "/dev/zero"; /* on the stack, where a probe can read it */
	int zero = open(path, O_RDONLY);
	volatile char *volatile nowhere = NULL;

	if (mmap(BASE, 64 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) !=
	    BASE)
		abort();
	outside(0, 16);
	handle_request(0);
	for (int page = 32; page < 48; page++)
		if (read(zero, PLACE(page), 1) != 1)
			abort();
	if (fork() == 0) {
		prctl(PR_SET_NAME, "toucher-1");
		in_child();
		_exit(0);
	}
	wait(NULL);
	signal(SIGSEGV, leave);
	*nowhere = 1;
	abort();
}
