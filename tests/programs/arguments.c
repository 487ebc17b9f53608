/* Passes arguments of many kinds, each function once, for test_arguments.py. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define PROBED __attribute__((noinline))
/* Makes the compiler keep a value, wherever it likes. */
#define USE(x) __asm__ volatile("" : : "g"(x) : "memory")

enum colour {
	RED,
	GREEN = 5,
	BLUE = -2
};
struct peer {
	uint32_t address;
	uint16_t port;
	const char *name;
};
struct request {
	int id;
	char method[8];
	const char *path;
	struct peer *peer;
	struct request *next;
	enum colour colour;
	unsigned int urgent : 1;
	int level : 5;
	double weight;
	short codes[3];
	union {
		int number;
		unsigned char bytes[4];
	};
};
struct pair {
	int first, second;
};
struct wide {
	long low, high;
};
struct mixed {
	double ratio;
	long count;
};
struct large {
	long values[5];
	char tag;
};
struct __attribute__((packed)) packed {
	char tag;
	int number;
};
struct table {
	int cells[40];
	struct pair pairs[2];
};

PROBED void f_small(signed char a, unsigned char b, short c, unsigned short d, int e, unsigned int f)
{
	USE(a);
	USE(b);
	USE(c);
	USE(d);
	USE(e);
	USE(f);
}

PROBED long f_many(long a, long b, long c, long d, long e, long f, int g, char h, uint64_t i, const char *j)
{
	USE(j);
	return a + b + c + d + e + f + g + h + i;
}

PROBED double f_floats(double a, int b, float c, long d, bool e, enum colour f)
{
	return a + b + c + d + e + f;
}

PROBED int f_request(struct request *req, const char *note)
{
	USE(req);
	USE(note);
	return req ? req->id : -1;
}

PROBED struct pair f_pairs(struct pair a, struct wide b, int c)
{
	return (struct pair){ a.first + a.second + c, b.low - b.high };
}

PROBED struct wide f_spilled(long a, long b, long c, long d, long e, struct wide f, long g)
{
	return (struct wide){ a + b + c + d + e + g, f.low + f.high };
}

PROBED struct large f_large(int a, struct large b, int c)
{
	b.values[0] += a + c;
	return b;
}

PROBED long f_mixed(struct mixed a, struct packed b, int c)
{
	return a.ratio + a.count + b.tag + b.number + c;
}

PROBED void f_wide(int a, __int128 b, long c)
{
	USE(a);
	USE((long)b);
	USE((long)(b >> 64));
	USE(c);
}

PROBED void f_addressed(int a, long b)
{
	USE(&a);
	USE(&b);
}

PROBED const char *f_pointers(void *a, int *b, struct table *c, char **d)
{
	USE(a);
	USE(b);
	USE(c);
	USE(d);
	return "returned";
}

PROBED int f_loop(int a, int b)
{
	do {
		USE(a);
	} while (--a > b);
	return a;
}

static PROBED int f_clone(int unused, int constant, struct pair *pair)
{
	USE(constant);
	return pair->second + constant;
}

static inline int f_inlined(int a, const char *b)
{
	USE(b);
	return a * 3;
}

PROBED int f_variadic(const char *format, int a, ...)
{
	USE(format);
	return a;
}

int main(int count, char **words)
{
	struct peer peer = { 0x7f000001, 8080, "gateway" };
	struct request next = { .id = 8, .method = { 'C', 'O', 'N', 'N', 'E', 'C', 'T', '!' } };
	struct request req = { 7, "GET", "/index.html", &peer, &next, BLUE, 1, -9, 0.5, { 200, 301, -1 }, { 258 } };
	struct table table = { { 1, 2, 3, 4, 5, 6, 7, 8, 9 }, { { 1, 2 }, { 3, 4 } } };
	volatile int one = 1;

	next.next = &req;
	f_small(-one, 255 * one, -300 * one, 65535 * one, -70000 * one, 4000000000u * one);
	USE(f_many(one, 2 * one, 3 * one, 4 * one, 5 * one, 6 * one, -7 * one, 8 * one, UINT64_MAX * one, "tenth"));
	USE((long)f_floats(1.5 * one, 2 * one, 3.5f * one, -4 * one, one, GREEN * one));
	USE(f_request(&req, "a \"note\"\n"));
	USE(f_pairs((struct pair){ one, -2 * one }, (struct wide){ 3 * one, 40 * one }, 5 * one).second);
	USE(f_spilled(one, 2 * one, 3 * one, 4 * one, 5 * one, (struct wide){ 6 * one, 7 * one }, 8 * one).high);
	USE(f_large(one, (struct large){ { 2, 3, 4, 5, 6 }, 'x' }, 7 * one).values[0]);
	USE(f_mixed((struct mixed){ 0.25, 9 * one }, (struct packed){ 'p', 77 * one }, 3 * one));
	f_wide(one, ((__int128)one << 100) + 5, -one);
	f_addressed(11 * one, 12 * one);
	USE(f_pointers(NULL, NULL, &table, NULL));
	USE(f_loop(5 * one, one));
	USE(f_clone(3, 4, &table.pairs[one]));
	USE(f_inlined(6 * one, "inlined"));
	USE(f_variadic("format", 2 * one, 3, 4));
	return 0;
}
