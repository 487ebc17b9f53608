/* Handles five requests, of which the last two are broken. The other builds are for a script that meets them. */
/* build requests_O0: -O0 */
/* build requests_moved: -DMOVED */
/* build requests_renamed: -DRENAMED */
/* build requests_retyped: -DRETYPED */
/* build requests_bare: -g0 */
#include <stddef.h>
#include <sys/sdt.h>

#ifdef RENAMED
#define port number
#endif

enum method {
	GET,
	POST
};

struct peer {
#ifdef MOVED
	long padding[3];
#endif
	const char *name;
#ifdef RETYPED
	long port;
#else
	unsigned short port;
#endif
};

struct request {
#ifdef MOVED
	char padding[20];
#endif
	int id;
	enum method method;
	const char *path;
	struct peer *peer;
	struct request *next;
	char tag;
	unsigned int is_urgent : 1;
	int level : 9;
};

/* On a page that the program never reads. */
static const char untouched[1 << 20] = { [1 << 19] = '/', 'f', 'a', 'r' };

__attribute__((noinline)) int handle(struct request *req, long size)
{
	__asm__ volatile("" : : "r"(req) : "memory");

	volatile long doubled = 2 * size;

	return (int)-doubled; /* the probed line */
}

int main(void)
{
	struct peer gateway = { .name = "gateway", .port = 8080 }, admin = { .name = "admin", .port = 22 };
	struct request loop = { .id = 1, .path = "/index", .peer = &gateway, .next = &loop, .level = -200 };
	struct request far = { .id = 2, .method = POST, .path = untouched + (1 << 19), .peer = &admin, .is_urgent = 1 };
	struct request again = { .id = 3, .path = "/index", .peer = &gateway };
	struct request wild = { .id = 4, .path = (char *)8, .peer = (struct peer *)16 };
	struct request *requests[] = { &loop, &far, &again, &wild, NULL };
	volatile int sum = 0;

	for (int i = 0; i < 5; i++)
		sum += handle(requests[i], 10 * (i + 1));
	DTRACE_PROBE2(server, done, 5, sum);
	return 0;
}
