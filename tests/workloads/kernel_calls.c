/*
 * Makes system calls with known arguments, each of which reaches known kernel functions. It is static, so that no
 * loader makes the same calls.
 *
 *	kernel_calls		the calls of known_calls()
 *	kernel_calls block N	N threads that are all inside a pipe's read at once
 */
/* build: -static */
/* build kernel_calls_32: -static -m32 */
#include <assert.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void known_calls(void)
{
	char text[16] = "abcdefghijklmno";
	int fd = memfd_create("known", 0), word = 0;

	for (long size = 3; size <= 7; size += 2)
		assert(write(fd, text, size) == size);
	assert(pread(fd, text, 10, 9) == 6);
	assert(fallocate64(fd, 1, -7, 9) == -1);
	assert(syscall(SYS_splice, 11L, 22L, 33L, 44L, 55L, 66L) == -1);
	assert(syscall(SYS_futex, &word, FUTEX_WAKE_BITSET, 3, NULL, NULL, 77) == 0);
	assert(syscall(SYS_nanosleep, &(struct timespec){ 0, 1234567 }, NULL) == 0);
	assert(syscall(SYS_nanosleep, 8L, NULL) == -1);
	assert(open(".", O_RDONLY) >= 0);
}

static int ends[2];

static void *read_a_byte(void *tid)
{
	char byte;

	__atomic_store_n((pid_t *)tid, gettid(), __ATOMIC_RELEASE);
	assert(read(ends[0], &byte, 1) == 1);
	return NULL;
}

static int is_reading(const pid_t *tid)
{
	char path[64];
	int number = -1;

	sprintf(path, "/proc/self/task/%d/syscall", __atomic_load_n(tid, __ATOMIC_ACQUIRE));

	FILE *file = fopen(path, "r");

	if (!file)
		return 0;
	if (fscanf(file, "%d", &number) != 1)
		number = -1;
	fclose(file);
	return number == SYS_read;
}

static void block(unsigned short count)
{
	pthread_t threads[count];
	pid_t tids[count];
	char bytes[count];

	memset(tids, 0, sizeof(tids));
	memset(bytes, 0, sizeof(bytes));
	assert(!pipe(ends));
	for (int i = 0; i < count; i++)
		assert(!pthread_create(&threads[i], NULL, read_a_byte, &tids[i]));
	for (int i = 0; i < count; i++)
		while (!is_reading(&tids[i]))
			usleep(1000);
	assert(write(ends[1], bytes, count) == count);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	if (argc > 2)
		block(atoi(argv[2]));
	else
		known_calls();
	return 0;
}
